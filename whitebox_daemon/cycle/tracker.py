"""One workload in the daemon: which trials it can use, when it needs more, and its forecast."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.config import Config
from whitebox_daemon.cycle import stored
from whitebox_daemon.cycle.backoff import Backoff
from whitebox_daemon.forecasting import outlook
from whitebox_daemon.forecasting.staleness import no_forecast
from whitebox_daemon.history.reader import Reader
from whitebox_daemon.history.records import Round, TableRecord, WorkloadRecord, digest, storable
from whitebox_daemon.trials.fingerprint import fingerprint
from whitebox_daemon.trials.gather import is_outgrown
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

REFORECAST_SECONDS = 3600
"""Time alone moves a breach into the horizon and makes a retrain due."""

log = logging.getLogger(__name__)


class Tracker:
    def __init__(self, config: Config, workload: Workload, source: str) -> None:
        self.workload = workload
        self._source = source
        self._refit_seconds = config.refit_every_seconds
        first_retry_seconds = 5 * min(config.tables[workload.table].poll_seconds, 60)
        self._retry = Backoff(first_retry_seconds, self._refit_seconds, factor=4)
        self._plan = digest(workload.trials)
        self._fingerprint: str | None = None
        self._probe_at = 0.0
        self._broken: str | None = None
        """Why the workload's interpreter can't be asked for a fingerprint."""
        self._setback: str | None = None
        """Why the last round gave no evidence at all."""

    def load(self, history: Reader) -> None:
        self.record = history.workload(self.workload.name)
        self.round = stored.stored_round(history, self.workload, self._source)
        self.load_runs(history)
        seen = self.record.last_run_id if self.record else 0
        self._later_runs = history.real_runs(self.workload.name, seen)
        self._made_from: object = None
        self._errors = self.record.errors if self.record else 0
        self._trials_run = self.record.trials_run if self.record else 0
        self._trial_seconds = self.record.trial_seconds if self.record else 0.0

    def load_runs(self, history: Reader) -> None:
        self._runs = history.real_runs(self.workload.name)
        self.last_run_id = history.last_run_id(self.workload.name)

    def probe(self) -> None:
        """Notice a new library, Python or processor."""
        if (started := time.monotonic()) < self._probe_at:
            return
        try:
            self._fingerprint, self._broken = fingerprint(self.workload), None
        except (WhiteboxError, OSError) as error:
            # An interpreter that hangs would otherwise hold up every poll of its table.
            self._probe_at = started + 20 * (time.monotonic() - started)
            if str(error) != self._broken:
                self._fail(str(error))
            self._fingerprint, self._broken = None, str(error)

    @property
    def evidence(self) -> Evidence | None:
        if self.round and self.round.evidence.fingerprint == self._fingerprint:
            return self.round.evidence
        return None

    def wants_trials(self, shape: Shape, now: float) -> bool:
        if self._fingerprint is None or not shape.ratings or self._retry.holds(now):
            return False
        if self.round is None or (evidence := self.evidence) is None:
            return True
        over = self.record is not None and self.record.forecast.verdict == "over"
        moved = (shape, self.workload.quota) != (evidence.table_shape, evidence.quota)
        return (
            self.round.plan != self._plan
            or abs(now - self.round.finished_seconds) >= self._refit_seconds
            or (evidence.error is not None and not over)
            or (moved and is_outgrown(evidence, self.workload, shape))
        )

    def finish_round(self, result: Evidence | str, seconds: float, now: float) -> Round | None:
        """Text in place of evidence says what the trials gave way to."""
        self._trial_seconds += seconds
        self._setback = None
        if isinstance(result, str):
            log.info("%s: trials stopped: %s", self.workload.name, result)
            self._setback = f"Its trials were stopped, and will be run again: {result}."
            self._retry.failed(now)
            return None
        recipe = stored.recipe_of(self.workload, self._source)
        self.round = Round(recipe, self._plan, storable(result), now)
        self._trials_run += len(result.trials) + len(result.quality_trials)
        if result.error:
            self._fail(result.error)
        # A fingerprint that is already out of date would otherwise start round after round.
        self.probe()
        if result.error or self.evidence is None:
            self._retry.failed(now)
        else:
            self._retry.reset()
        return self.round

    def fail_round(self, error: str, seconds: float, now: float) -> None:
        self._trial_seconds += seconds
        self._setback = f"Its trials failed: {error}"
        self._fail(error)
        self._retry.failed(now)

    def is_behind(self, shape: Shape, obstacle: str | None, now: float) -> bool:
        if self.record is None or self._made_from != self._inputs(shape, obstacle):
            return True
        forecast = self.record.forecast
        run_passed = forecast.next_run_seconds is not None and forecast.next_run_seconds < now
        return run_passed or not 0 <= now - forecast.timestamp_seconds < REFORECAST_SECONDS

    def reforecast(
        self, table: TableRecord, shapes: Sequence[DatedShape], obstacle: str | None, now: float
    ) -> WorkloadRecord:
        assert table.status.shape
        forecast = self._forecast(table.status.shape, table.exported, shapes, obstacle, now)
        if self.record is None or self.record.forecast.verdict != forecast.verdict:
            log.info("%s: %s: %s", self.workload.name, forecast.verdict, forecast.reason)
        self._made_from = self._inputs(table.status.shape, obstacle)
        self._later_runs = ()
        self.record = WorkloadRecord(
            stored.basis_of(self.workload, self._source),
            forecast,
            self.last_run_id,
            self._errors,
            self._trials_run,
            self._trial_seconds,
        )
        return self.record

    def status(self, table: TableRecord, now: float) -> WorkloadStatus:
        status = stored.workload_status(self.workload, table, self.record, self._later_runs, now)
        trials = self.round.evidence.trials if self.round else ()
        return replace(status, trials=trials, real_runs=self._runs)

    def _inputs(self, shape: Shape, obstacle: str | None) -> object:
        waiting = None if self.evidence else self._why_no_trials(obstacle)
        return shape, self.evidence, self.last_run_id, waiting, self._errors, self._trial_seconds

    def _why_no_trials(self, obstacle: str | None) -> str:
        pending = f"Its trials must wait: {obstacle}." if obstacle else "Its trials are pending."
        return self._broken or self._setback or pending

    def _forecast(
        self,
        shape: Shape,
        exported: bool,
        shapes: Sequence[DatedShape],
        obstacle: str | None,
        now: float,
    ) -> Forecast:
        workload, evidence = self.workload, self.evidence
        if not shape.ratings:
            return no_forecast(workload, shape, now, "The table holds no ratings.")
        try:
            made = outlook.forecast(
                workload,
                shape,
                evidence,
                now,
                shapes=shapes,
                real_runs=self._runs,
                exported=exported,
            )
            made = storable(made)
        except Exception as error:
            # Whatever it is, the other workloads go on.
            self._errors += 1
            log.exception("%s: can't forecast", workload.name)
            return no_forecast(workload, shape, now, f"Forecasting failed: {error}")
        if evidence is None and made.verdict == "unknown":
            return replace(made, reason=self._why_no_trials(obstacle))
        return made

    def _fail(self, error: str) -> None:
        self._errors += 1
        log.warning("%s: %s", self.workload.name, error)
