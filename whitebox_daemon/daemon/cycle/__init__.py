"""One pass over one table: poll, count, try, forecast, store, alert.

Passes over a table may overlap: while one is still at its trials, later ones go on polling.
"""

import logging
from contextlib import closing

from whitebox_daemon.daemon.cycle import alerts
from whitebox_daemon.daemon.cycle.counting import count_subsets, poll_and_count
from whitebox_daemon.daemon.cycle.forecasting import has_new_runs, update_forecasts
from whitebox_daemon.daemon.cycle.sharing import others_have_moved, share_retrains
from whitebox_daemon.daemon.cycle.storing import advance_alerts, announce, store
from whitebox_daemon.daemon.cycle.trying import rounds_of_trials
from whitebox_daemon.daemon.cycle.watch import Watch
from whitebox_daemon.daemon.table_process.client import Stopped
from whitebox_daemon.history.database import HistoryError

LOOK_AT_CODE_SECONDS = 60
"""However long `poll` is, a change to a job's code is noticed this soon."""

log = logging.getLogger(__name__)


def run_pass(watch: Watch, *, poll: bool = True, trials: bool = True, wait: bool = False) -> None:
    """With `wait`, a count that is under way is waited for, and the table then polled again."""
    with closing(watch.shared.process(watch.name)) as process:
        try:
            if poll:
                poll_and_count(watch, process, wait=wait)
            publish(watch)
            if trials:
                if count_subsets(watch, process):
                    publish(watch)
                for _ in rounds_of_trials(watch, process):
                    publish(watch)
        except Stopped:
            pass
        except Exception as error:
            # Whatever it is, the other tables go on.
            with watch.lock:
                _note_fault(watch, error)
                announce(watch, advance_alerts(watch, watch.shared.clock()))


def publish(watch: Watch) -> None:
    with watch.lock:
        now = watch.published_seconds = watch.shared.clock()
        raised = []
        try:
            update_forecasts(watch, now)
            share_retrains(watch)
            # While the history fails, verdicts aren't to be believed, so none may clear an alert.
            if watch.fault:
                store(watch, now)
            raised += advance_alerts(watch, now)
            store(watch, now)
        except HistoryError as error:
            _note_fault(watch, error)
            raised += advance_alerts(watch, now)
        watch.published = watch.state
        announce(watch, raised)


def has_news(watch: Watch) -> bool:
    """Whether a pass is worth making before the next poll."""
    if watch.lock.locked():
        return False
    shared, states, now = watch.shared, watch.state.workloads, watch.shared.clock()
    standing = (each for state in states.values() for each in state.alerts.values() if each)
    if any(alerts.is_due(each, now, watch.patience) for each in standing):
        return True
    if not 0 <= now - watch.published_seconds < LOOK_AT_CODE_SECONDS:
        return True
    if watch.fault:
        return False
    if others_have_moved(watch):
        return True
    its_turn = watch.waits_for_turn and not shared.trial_turn.locked()
    return (its_turn and not shared.production_obstacle()) or any(
        has_new_runs(watch, name)
        or (shared.refits.get(name, 0) > state.refit and not watch.attempts[name].wanted)
        for name, state in states.items()
    )


def _note_fault(watch: Watch, error: Exception) -> None:
    known = isinstance(error, HistoryError)
    # Another error's text might quote the table.
    fault = str(error) if known else f"a pass failed with {type(error).__name__}"
    if fault != watch.fault:
        log.error("%s: %s", watch.name, fault, exc_info=not known)
    watch.fault = fault
