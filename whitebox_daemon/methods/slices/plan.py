"""The default planner: a pilot, then one trial as large as the budget and the memory cap allow.

A trial loads a sample that keeps one whole side of the table and times slices of the work on it.
The pilot tells what that costs, and with the large trial how unit costs move with size.
"""

import time
from dataclasses import dataclass, replace

from whitebox_daemon.methods.built_in import sizing
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.slices import machine, whole_fit_plan
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.resources import MEMORY, TIME, Amounts
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.trial import Measure, Trial
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.modes import Mode

_PILOT_RATINGS = 60_000
"""The first trial's sample: enough to time loading, in well under a second."""
_PILOT_SLICE_SECONDS = 0.08
"""The time that the first trial spends on slices."""
# Fetched with the pilot's sample. Only a larger sample needs another pass over the table.
_RESERVED_RATINGS = 1_500_000
_RESERVED_BYTES = 256 << 20
"""The most of the table's rows that are held to draw samples from."""
_FEWEST_ENTITIES = 30
"""A sample has at least this many users or items."""
# Far above what any loader needs for three clean columns, for planning before anything is measured.
_PILOT_BYTES_A_RATING = 4_000
_CAP_MARGIN = 0.85
"""A trial is planned to use at most this share of the memory cap."""
_SLICE_SHARE = 0.3
"""The least share of the main trial that goes to slices, and not to loading."""
_PLAIN_FACTOR = 3
"""A cost this factor clear of its quota needs no second trial."""
_WHOLE_MEMORY_FACTOR = 6
"""The whole retrain is run only if it needs at most this many times the pilot's peak."""
_PATIENCE_SECONDS = 120
"""A trial is stopped after this, plus ten times its planned time."""


def _clears(cost: Cost, quota: Amounts) -> tuple[bool, bool]:
    """Whether the retrain plainly fits, and whether it is plainly over."""
    pairs = [(cost.of(TIME), quota.get(TIME)), (cost.of(MEMORY), quota.get(MEMORY))]
    limited = [(estimate, limit) for estimate, limit in pairs if limit is not None]
    fits = all(each and each.high * _PLAIN_FACTOR < limit for each, limit in limited)
    over = any(each and each.low > _PLAIN_FACTOR * limit for each, limit in limited)
    return bool(limited) and fits, over


@dataclass
class _Planner:
    runner: Runner

    def __post_init__(self) -> None:
        self.algorithm = algorithms.find(str(self.runner.workload.algorithm))
        self.params = self.runner.workload.params
        self.side = self.algorithm.sampled_side(self.params)
        self.trials: list[Trial] = []
        self.drawing_seconds = 0.0

    def spec(self, ratings: float, side: str) -> SampleSpec:
        """About this many ratings, from a part of `side` and, if it can, all of the other."""
        table = self.runner.shape
        share = min(1.0, ratings / table.ratings)
        of_side = min(1.0, max(share, _FEWEST_ENTITIES / getattr(table, side)))
        users, items = (of_side, share / of_side) if side == "users" else (share / of_side, of_side)
        return SampleSpec(users, items, seed=self.runner.workload.trials.seed)

    def draw(self, spec: SampleSpec, spare_bytes: float) -> Sample:
        """Thin both sides until the trainer's own allocations fit beside the loaded sample."""
        sample = self.runner.draw(spec)
        if not sample.shape.ratings:
            return self.runner.draw(replace(spec, user_share=1.0, item_share=1.0))
        while self.algorithm.slice_bytes(self.params, sample.shape) > spare_bytes:
            spec = replace(spec, user_share=spec.user_share / 2, item_share=spec.item_share / 2)
            smaller = self.runner.draw(spec)
            if not smaller.shape.ratings:
                break
            sample = smaller
        return sample

    def run(self, mode: Mode, spec: SampleSpec, spare_bytes: float, seconds: float) -> Trial:
        runner = self.runner
        share = spec.user_share * spec.item_share
        runner.progress(f"trial {len(self.trials) + 1}: {share:.1%} of the table")

        def draw() -> Sample:
            if not self.trials:
                held = _RESERVED_BYTES / max(sizing.row_bytes(runner), 1.0)
                runner.reserve(self.spec(min(_RESERVED_RATINGS, held), self.side))
            started = time.monotonic()
            sample = self.draw(spec, spare_bytes)
            self.drawing_seconds = time.monotonic() - started
            return sample

        budget = runner.workload.trials.budget_seconds
        limit = budget - runner.spent_seconds if budget else _PATIENCE_SECONDS + 10 * seconds
        checked = any(trial.outcome == "done" for trial in self.trials)
        options = {"seconds": seconds, "check": not checked}
        self.trials.append(runner.run_worker(draw, mode, options, max(limit, 0.0)))
        return self.trials[-1]

    @property
    def pilot_ratings(self) -> float:
        each_bytes = _PILOT_BYTES_A_RATING + 2 * sizing.parsing_bytes(self.runner)
        return min(_PILOT_RATINGS, self.runner.memory_cap_bytes / each_bytes)

    def run_pilot(self) -> Trial:
        cap = self.runner.memory_cap_bytes
        ratings = self.pilot_ratings

        def run(ratings: float, side: str) -> Trial:
            return self.run(Mode.SLICES, self.spec(ratings, side), cap / 4, _PILOT_SLICE_SECONDS)

        pilot = run(ratings, self.side)
        if pilot.measured("compiled"):
            # Filling a compiler's cache is no part of a retrain, in time or in memory.
            self.trials.clear()
            self.runner.forgive()
            pilot = run(ratings, self.side)
        is_part = pilot.shape.ratings < self.runner.shape.ratings
        if pilot.outcome == "failed" and pilot.measures and is_part:
            # A thin sample can provoke what the table wouldn't. The other side thins differently.
            self.side = self.other_side
            pilot = run(4 * ratings, self.side)
        return pilot

    @property
    def other_side(self) -> str:
        return "items" if self.side == "users" else "users"

    def seconds(self, measure: Measure) -> float:
        """Other load may not shrink the next trial, unless a budget is a hard limit."""
        is_hard = self.runner.workload.trials.budget_seconds
        return measure.wall_seconds - (0.0 if is_hard else measure.waited_seconds)

    def seconds_a_rating(self, pilot: Trial) -> float:
        """What a trial must spend on each rating of its sample."""
        once = {each.name: each for each in reversed(pilot.measures)}
        times = {
            operation.name: operation.times_a_trial
            for operation in self.algorithm.operations(self.params, pilot.shape)
        } | {"release": 1}
        spent = sum(self.seconds(each) * times.get(name, 0) for name, each in once.items())
        loaded_bytes = max(0.0, pilot.measured("loaded")[0].kept_bytes)
        speeds = self.runner.speeds
        cold = loaded_bytes * (speeds.cold_byte_seconds or 0.0) if speeds else 0.0
        return max(spent + cold, 1e-6) / pilot.shape.ratings

    def most_ratings(self, pilot: Trial) -> tuple[float, float]:
        """The most ratings that fit under the cap, and the bytes then left for the trainer."""
        loaded = pilot.measured("loaded")[0]
        each_bytes = 1.2 * max(loaded.kept_bytes / loaded.units, 1.0)
        room = max(0.0, _CAP_MARGIN * self.runner.memory_cap_bytes - loaded.peak_bytes)
        trainer = min(room / 2, self.algorithm.slice_bytes(self.params, self.runner.shape))
        trainer = max(trainer, room / 10)
        more = min((room - trainer) / each_bytes, self.more_parsed(pilot))
        return pilot.shape.ratings + more, trainer

    def more_parsed(self, pilot: Trial) -> float:
        """How many more rows than the pilot's can be parsed under the cap."""
        if not pilot.measured("read_buffer"):
            return self.runner.shape.ratings
        buffer, rows = pilot.measured("read_buffer")[0], pilot.shape.ratings
        growing = pilot.measured("read_growing")[0].kept_bytes / rows
        buffered = buffer.kept_bytes / min(rows, buffer.units)
        room = max(0.0, _CAP_MARGIN * self.runner.memory_cap_bytes - buffer.peak_bytes)
        filling = buffered * max(0.0, buffer.units - rows)
        return max(room / (growing + buffered), (room - filling) / growing)

    def run_main(self, pilot: Trial) -> None:
        runner, table = self.runner, self.runner.shape
        cost = runner.foresee(self.trials)
        if peak := cost.of(MEMORY):
            added_bytes = peak.expected - pilot.measured("start")[0].kept_bytes
            machine.learn_speeds(runner, added_bytes, is_calm=pilot.load is None)
            cost = runner.foresee(self.trials)
        plainly_fits, plainly_over = _clears(cost, runner.workload.quota)
        # The host can't make it plainly over, since its runs may show that it retrains elsewhere.
        plainly_fits = plainly_fits and _clears(cost, runner.workload.limits)[0]
        runner.plain_verdict = plainly_fits or plainly_over
        time, memory = cost.of(TIME), cost.of(MEMORY)
        if plainly_over or time is None or memory is None:
            return
        retrain_seconds = 0.0 if plainly_fits else time.expected
        left = runner.allowance_seconds(retrain_seconds) - runner.spent_seconds
        if runner.workload.trials.budget_seconds:
            # A given budget is a hard limit, so leave room for the plan to be wrong.
            left *= 0.4 if runner.workload.predict_rmse else 0.7
        else:
            # A slow scan or a busy machine must not leave the forecast to the pilot alone.
            left = max(left, runner.allowance_seconds(0) / 2)
        # A pilot touches too little memory to tell what a great deal of it will cost.
        known_bytes = min(runner.memory_cap_bytes, _WHOLE_MEMORY_FACTOR * pilot.peak_bytes)
        if time.expected <= left and memory.high <= known_bytes:
            self.run(Mode.WHOLE, SampleSpec(), runner.memory_cap_bytes, left)
            return
        start_seconds = sum(
            self.seconds(each) for each in pilot.measures if each.name in ("start", "exit")
        )
        left -= start_seconds
        by_memory, spare_bytes = self.most_ratings(pilot)
        each_seconds = self.seconds_a_rating(pilot)
        loading_seconds = left * (1 - _SLICE_SHARE)
        # The sample is written while the worker starts, and wide or packed rows take longer.
        with_drawing = each_seconds + self.drawing_seconds / pilot.shape.ratings
        by_time = min(
            loading_seconds / each_seconds, (loading_seconds + start_seconds) / with_drawing
        )
        # Loading all of the table makes its time and memory exact, which is worth a stretch.
        ratings = min(by_memory, table.ratings if table.ratings < 1.3 * by_time else by_time)
        seconds = max(_SLICE_SHARE * left, min(left - ratings * each_seconds, 0.6 * left))
        if left > 2 * _PILOT_SLICE_SECONDS and ratings >= pilot.shape.ratings:
            self.run(Mode.SLICES, self.spec(ratings, self.side), spare_bytes, seconds)
        if self.trials[-1].outcome == "done" and self.trials[-1].measured("suspect"):
            self.run(
                Mode.VET, self.spec(ratings, self.other_side), runner.memory_cap_bytes, seconds
            )

    def run_whole_fits(self) -> None:
        """After slices crashed. If a whole fit fails on such a sample too, so would a retrain."""
        spec = self.spec(self.pilot_ratings, self.algorithm.sampled_side(self.params))
        if sizing.fits_cap(self.runner, spec):
            same = whole_fit_plan.fit_whole(self.runner, spec, check=True)
            if same.outcome != "done" or same.shape.ratings == self.runner.shape.ratings:
                self.trials = [same]
                return
        self.trials = whole_fit_plan.run_trials(self.runner)


def run_trials(runner: Runner) -> tuple[Trial, ...]:
    if sizing.is_past_limit(runner):
        return ()
    machine.recall_speeds(runner)
    planner = _Planner(runner)
    pilot = planner.run_pilot()
    if pilot.measured("unknown_version"):
        planner.trials = whole_fit_plan.run_trials(runner)
    elif pilot.outcome == "failed" and pilot.measured("loaded"):
        planner.run_whole_fits()
    elif pilot.outcome == "done":
        planner.run_main(pilot)
    planner.trials[-1] = machine.with_slowdown(runner, planner.trials[-1])
    runner.unfinished = planner.trials[-1].outcome in ("timed_out", "out_of_memory")
    return tuple(planner.trials)
