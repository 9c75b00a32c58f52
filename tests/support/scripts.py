"""Rounds of script trials: on real scripts, and on a known law in simulated time."""

import contextlib
import dataclasses
import sys
import textwrap

import numpy as np
import pandas as pd

from whitebox_daemon.evidence.gather import gather_evidence
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.script.plan import Planner
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Script, Workload

MIB, GIB = 1 << 20, 1 << 30


def script_workload(folder, source, *, python=sys.executable, outputs=(), sandbox=True, **settings):
    """The script gets the sample's path as its first argument."""
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text(textwrap.dedent(source))
    script = Script((str(python), "train.py", "{ratings}"), sandbox, tuple(outputs))
    return Workload("own", "ratings", script=script, folder=folder, **settings)


def with_newcomers(frame, count, first_id, side="user"):
    """Append `count` users, or items, with one rating each."""
    added = frame.sample(count, replace=True, random_state=0)
    return pd.concat([frame, added.assign(**{side: first_id + np.arange(count)})])


def grown(shape, *, ratings=1, users=1, items=1):
    """By these factors."""
    return dataclasses.replace(
        shape,
        ratings=int(shape.ratings * ratings),
        users=int(shape.users * users),
        items=int(shape.items * items),
        user_degree_squares=shape.user_degree_squares * ratings**2 / users,
        item_degree_squares=shape.item_degree_squares * ratings**2 / items,
        largest_user_id=int(shape.largest_user_id * users),
        largest_item_id=int(shape.largest_item_id * items),
    )


@contextlib.contextmanager
def sampled(table_path, scratch):
    scratch.mkdir(exist_ok=True)
    with open_table(TableSettings(path=table_path)) as table:
        shape = table.scan()
        with table.sampler(scratch) as sampler:
            yield shape, sampler


def real_round(workload, table_path, scratch, **options):
    with sampled(table_path, scratch) as (shape, sampler):
        evidence = gather_evidence(workload, shape, sampler, scratch, **options)
    return evidence, predict(workload, shape, evidence)


class _SimulatedRunner(Runner):
    spent_seconds = 0.0


def simulated_round(shape, sampler, seconds, peak, *, seed=0, noise=0.06, **settings):
    """`seconds` and `peak` give a shape's true cost. Trials are killed as real ones are."""
    workload = Workload("own", "ratings", script=Script(("train", "{ratings}")), **settings)
    runner = _SimulatedRunner(workload, shape, sampler, None, predict)
    runner.memory_cap_bytes = cap = workload.trials.memory_cap_bytes or 8 * GIB
    random = np.random.default_rng(seed)

    def run(sample, limit):
        wall = seconds(sample.shape) * random.lognormal(0, noise)
        used = peak(sample.shape) * random.lognormal(0, noise / 25)
        outcome, error = "done", None
        if used > cap:
            outcome, wall, used = "out_of_memory", min(wall / 2, limit), cap + 1
        elif wall > limit:
            outcome, wall, used = "timed_out", limit, used / 2
        if outcome != "done":
            error = "it passed its limit"
        runner.spent_seconds += wall
        return Trial(sample.shape, outcome, {TIME: wall, CPU: wall, MEMORY: int(used)}, error=error)

    trials = Planner(runner, run).run()
    evidence = Evidence(Scope(), shape, trials, runner.spent_seconds, unfinished=runner.unfinished)
    return evidence, predict(workload, shape, evidence)
