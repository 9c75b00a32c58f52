"""The real passes, history and gate, against a job whose true cost the test knows.

Only the scan and the trials are simulated.
"""

import contextlib
import io
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import time_machine
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from whitebox_daemon.cli import main
from whitebox_daemon.config import load
from whitebox_daemon.daemon.cycle import run_pass
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.cycle.start import load_watches
from whitebox_daemon.daemon.cycle.watch import LONGEST_RETRY_SECONDS
from whitebox_daemon.daemon.gate.check import gate_forecast
from whitebox_daemon.daemon.gate.server import GateServer, look_now
from whitebox_daemon.daemon.state import private
from whitebox_daemon.daemon.table_process.work import TableWork
from whitebox_daemon.evidence.scope import trials_scope
from whitebox_daemon.execution.job_files import job_file
from whitebox_daemon.history import store
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial

MIB = 1 << 20
START_MIB = 60
CONFIG = """
trials: {{min_free_memory: 1MiB}}
clear_after: 0s
tables: {{ratings: {{path: ratings.csv}}}}
workloads:
  job: {{table: ratings, command: [train, "{{ratings}}"], quota: {{memory: {quota}MiB}}}}
"""
# As shares of the users and of the items.
SAMPLES = [(0.01, 0.05), (0.05, 0.6), (0.5, 0.1), (0.2, 0.3), (0.1, 1.0), (0.4, 0.5)]


def shape_of(ratings, users=1.0, items=1.0):
    count = round(ratings * users * items)
    m, n = round(ratings / 20 * users), round(3000 * items)
    return Shape(m, n, count, 2 * count**2 / m, 2 * count**2 / n)


@dataclass(frozen=True)
class Job:
    bytes_a_rating: int
    unseen: float = 1.0
    """A whole retrain needs this many times what samples let one expect."""

    def sampled_mib(self, ratings):
        return START_MIB + self.bytes_a_rating * ratings / MIB

    def true_mib(self, ratings):
        return self.unseen * self.sampled_mib(ratings)


JOBS = [Job(300), Job(1200), Job(5000), Job(600, unseen=2.5)]


class SimulatedProcess:
    exported = scanned = False

    def __init__(self, world):
        self.world = world

    def scan(self):
        self.scanned = True
        return shape_of(self.world.ratings)

    def ask(self, method, *arguments, seconds=None):
        if method is TableWork.gather:
            return self.world.trials(arguments[0])
        return () if method is TableWork.backfill else None

    def close(self):
        self.scanned = False


class Nights(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.held = contextlib.ExitStack()
        self.folder = Path(self.held.enter_context(tempfile.TemporaryDirectory()))
        self.clock = self.held.enter_context(time_machine.travel(time.time()))
        self.trials_fail, self.quota, self.told_over = False, 500, None
        self.runs, self.kills = [], []

    def teardown(self):
        self.held.close()

    @initialize(job=st.sampled_from(JOBS))
    def install(self, job):
        self.edit(job)
        self.ratings = 200_000
        self.grow(1)
        self.set_quota(self.quota)
        gate = GateServer(self.config.state_dir, lambda _: look_now(self.watch, "job"))
        self.held.callback(gate.close)
        self.daemon_passes()

    def trials(self, workload):
        files, table = (job_file(str(self.folder / "train")),), shape_of(self.ratings)
        trials, error = [], None
        for shares in SAMPLES:
            sample = shape_of(self.ratings, *shares)
            peak, seconds = self.job.sampled_mib(sample.ratings), 1 + sample.ratings / 1e4
            outcome = "done" if peak <= self.quota else "out_of_memory"
            peak_bytes = int(min(peak, self.quota + 1) * MIB)
            trials.append(Trial(sample, outcome, {TIME: seconds, CPU: seconds, MEMORY: peak_bytes}))
        if self.trials_fail:
            trials, error = (
                [Trial(table, "failed", {TIME: 1, CPU: 1, MEMORY: MIB}, error="OSError")],
                "It failed.",
            )
        return Evidence(
            trials_scope(workload),
            table,
            tuple(trials),
            error=error,
            quota=workload.quota,
            job_files=files,
        )

    def command(self, name, *words):
        with contextlib.redirect_stdout(io.StringIO()):
            assert main([name, "job", "--config", str(self.config.path), *words]) == 0

    def verdict(self):
        self.clock.shift(1)
        self.shared_notices()
        return gate_forecast(self.config, "job", 60).verdict

    def shared_notices(self):
        with reading(self.config.state_dir) as history:
            self.watch.shared.notice_commands(history)

    # One rule for all events: Hypothesis would leave most separate rules out of each run.
    @rule(random=st.randoms(use_true_random=True))
    def something_happens(self, random):
        event, *choices = random.choice(
            [
                (self.restart,),
                (self.daemon_passes,),
                (self.refit,),
                (self.grow, 0.25, 0.25, 1.02, 1.3, 4),
                (self.edit, *JOBS),
                (self.edit, *JOBS),
                (self.set_quota, 250, 500, 2000),
                (self.trials_break_or_mend, True, False),
                (self.refit_fails,),
                (self.real_run,),
                (self.runs_that_do_nothing, 1, 6),
                (self.killed_at_the_quota,),
                (self.killed_for_a_neighbours_sake,),
                (self.a_job_that_fits_is_told_so_after_a_calm_night,),
                (self.a_job_that_fits_is_told_so_after_a_calm_night,),
            ]
        )
        values = random.sample(choices, bool(choices))
        note(f"{event.__name__} {values}")
        event(*values)

    def restart(self):
        self.config = load(self.folder / "config.yaml")
        private.claim(self.config).close()
        store.prepare(self.config.state_dir)
        shared = Shared(self.config, clock=lambda: time.time())
        shared.process = lambda table: SimulatedProcess(self)
        self.watch = load_watches(shared)["ratings"]

    def daemon_passes(self):
        self.shared_notices()
        run_pass(self.watch)
        assert self.watch.fault is None

    def grow(self, factor):
        self.ratings = min(max(round(self.ratings * factor), 50_000), 5_000_000)
        (self.folder / "new").write_text(str(self.ratings))
        (self.folder / "new").replace(self.folder / "ratings.csv")

    def edit(self, job):
        self.job = job
        (self.folder / "train").write_text(repr(job))

    def set_quota(self, quota):
        self.quota = quota
        (self.folder / "config.yaml").write_text(CONFIG.format(quota=quota))
        self.restart()

    def trials_break_or_mend(self, fail):
        self.trials_fail = fail

    def refit(self):
        with private.claim(self.config):
            self.command("refit")
        self.daemon_passes()

    def refit_fails(self):
        self.trials_fail = True
        self.refit()

    def real_run(self):
        needed = self.job.true_mib(self.ratings)
        if needed > self.quota:
            return self.killed_at_the_quota()
        seconds = 1 + self.ratings / 1e4
        self.command("record", "--memory", f"{needed:.1f}MiB", "--time", f"{seconds:.1f}s")
        self.note_run(self.runs)
        return None

    def runs_that_do_nothing(self, times):
        for _ in range(times):
            self.command("record", "--memory", "17MiB", "--time", "30ms")

    def killed_at_the_quota(self):
        self.command("record", "--outcome", "out_of_memory", "--memory", f"{self.quota}MiB")
        self.note_run(self.kills)

    def killed_for_a_neighbours_sake(self):
        self.command("record", "--outcome", "out_of_memory", "--memory", "70MiB")

    def note_run(self, runs):
        """Trials follow, so that no later edit can be taken for the version that ran."""
        runs.append((self.job, self.ratings, self.quota))
        failing, self.trials_fail = self.trials_fail, False
        self.clock.shift(LONGEST_RETRY_SECONDS)
        self.daemon_passes()
        self.trials_fail = failing

    def kill_stands(self):
        return any(
            job == self.job and self.ratings >= ratings and self.quota <= quota
            for job, ratings, quota in self.kills
        )

    @invariant()
    def never_a_wrong_fits_and_over_ends_only_on_evidence(self):
        verdict = self.verdict()
        has_run = any(job == self.job for job, _, _ in self.runs)
        knowable = self.job.true_mib if has_run else self.job.sampled_mib
        if knowable(self.ratings) > self.quota or self.kill_stands():
            assert verdict != "fits"
        if self.told_over and self.ratings >= self.told_over[0] and self.quota <= self.told_over[1]:
            assert verdict != "unknown"
        self.told_over = (self.ratings, self.quota) if verdict == "over" else None

    def a_job_that_fits_is_told_so_after_a_calm_night(self):
        self.trials_fail = False
        self.clock.shift(LONGEST_RETRY_SECONDS)
        self.daemon_passes()
        assert self.verdict() != "unknown"
        is_roomy = self.job.true_mib(self.ratings) < 0.6 * self.quota
        # A kill that the job's cost doesn't explain also stands against more data.
        if is_roomy and all(job != self.job or self.ratings < 0.9 * r for job, r, _ in self.kills):
            if any(job == self.job for job, _, _ in self.kills):
                self.real_run()
            assert self.verdict() == "fits"


Nights.TestCase.settings = settings(
    max_examples=int(os.environ.get("WHITEBOX_EXAMPLES", 20)),
    stateful_step_count=25,
    phases=[Phase.generate],
)
TestNights = Nights.TestCase
