"""Storing what a pass found together with the alerts that follow from it, and announcing those."""

import logging
from dataclasses import replace

from whitebox_daemon.daemon.cycle import alerts
from whitebox_daemon.daemon.cycle.sharing import standing_forecast
from whitebox_daemon.daemon.cycle.watch import Watch, WorkloadState
from whitebox_daemon.history.store import KEPT_SHAPES, KEPT_UNDELIVERED, Writer
from whitebox_daemon.values.status import Alert

CHECK_WRITE_SECONDS = 30
"""A check that found nothing new is worth a write to disk only this often."""

log = logging.getLogger(__name__)


def advance_alerts(watch: Watch, now: float) -> list[Alert]:
    raised = []
    for workload in watch.workloads:
        name, state = workload.name, watch.state.workloads[workload.name]
        forecast = standing_forecast(watch, workload, now)
        if watch.logged_verdicts.setdefault(name, "unknown") != forecast.verdict:
            log.info("%s: %s: %s", name, forecast.verdict, forecast.reason)
            watch.logged_verdicts[name] = forecast.verdict
        standing = dict(state.alerts)
        if watch.fault and forecast.verdict == "unknown" and not standing["unknown"]:
            # A history that takes no writes can't have kept the time at which this began.
            since = watch.saved.table.status.checked_seconds or now
            standing["unknown"] = alerts.waiting_since(name, "unknown", forecast, since)
        for kind, before in standing.items():
            standing[kind], alert = alerts.advance(
                name, kind, before, forecast, now, watch.patience
            )
            raised += [alert] if alert else []
        if standing != state.alerts:
            watch.state = watch.state.with_workload(name, replace(state, alerts=standing))
    watch.unsaved_alerts += raised
    return raised


def store(watch: Watch, now: float) -> None:
    """In one transaction, all that differs from what the history has."""
    state, saved = watch.state, watch.saved
    del watch.unsaved_shapes[:-KEPT_SHAPES], watch.unsaved_alerts[:-KEPT_UNDELIVERED]
    if not (watch.fault or watch.unsaved_shapes or watch.unsaved_alerts or _has_moved(watch)):
        return
    fault, watch.fault = watch.fault, None
    try:
        with watch.shared.writing() as history:
            history.put_table(watch.name, state.table)
            if watch.unsaved_shapes:
                history.add_shapes(state.table.source, watch.unsaved_shapes, now)
            for workload in watch.workloads:
                new, old = state.workloads[workload.name], saved.workloads[workload.name]
                _store_workload(history, workload.name, new, old)
                if new.record != old.record:
                    history.log_forecast(workload.name, standing_forecast(watch, workload, now))
            for alert in watch.unsaved_alerts:
                history.announce(alert)
    except BaseException:
        watch.fault = fault
        raise
    watch.saved, watch.unsaved_shapes, watch.unsaved_alerts = state, [], []


def announce(watch: Watch, raised: list[Alert]) -> None:
    for alert in raised:
        level = logging.WARNING if alert.firing else logging.INFO
        log.log(level, "%s: %s", "ALERT" if alert.firing else "RESOLVED", alert.text)
        if watch.fault:
            watch.shared.on_unstored_alert(alert)
    if raised:
        watch.shared.on_alert()


def _has_moved(watch: Watch) -> bool:
    new, old = watch.state.table.status, watch.saved.table.status
    if watch.state.with_status(replace(new, checked_seconds=old.checked_seconds)) != watch.saved:
        return True
    patience = min(CHECK_WRITE_SECONDS, watch.shared.config.stale_after_seconds / 10)
    return not 0 <= (new.checked_seconds or 0) - (old.checked_seconds or 0) < patience


def _store_workload(history: Writer, name: str, new: WorkloadState, old: WorkloadState) -> None:
    if new.record and new.record != old.record:
        history.put_workload(name, new.record)
    if new.round and new.round != old.round:
        history.put_round(name, new.round)
    if new.refit != old.refit:
        history.refitted(name, new.refit)
    stored_runs = {run.id: run for run in old.runs}
    for run in new.runs:
        if run != stored_runs.get(run.id):
            history.update_run(run)
    for kind, standing in new.alerts.items():
        if standing != old.alerts[kind]:
            history.put_standing(name, kind, standing)
