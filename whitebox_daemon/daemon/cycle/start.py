"""Every table's watch under one config, and the snapshot of them all."""

import logging

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.cycle import alerts
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.cycle.sharing import share_retrains
from whitebox_daemon.daemon.cycle.watch import Watch, load_watch
from whitebox_daemon.daemon.state import private, stored
from whitebox_daemon.evidence.scope import retrain_scope
from whitebox_daemon.execution.environment import withhold
from whitebox_daemon.forecast.host.sharing import with_shared_host
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.store import Writer
from whitebox_daemon.values.status import Snapshot

log = logging.getLogger(__name__)


def load_watches(shared: Shared) -> dict[str, Watch]:
    """By table, once the history has been brought in line with the config."""
    config = shared.config
    withhold(config.secret_variables)
    private.drop_unused_caches(config)
    with shared.writing() as history:
        _follow_tables(history, config)
        _follow_workloads(history, config)
        _forget_the_unconfigured(history, config, shared.clock())
    with reading(config.state_dir) as reader:
        shared.notice_commands(reader)
        watches = {name: load_watch(shared, name, reader) for name in config.tables}
    for watch in watches.values():
        share_retrains(watch)
    for watch in watches.values():
        watch.retrains_seen = dict(shared.retrains)
    return watches


def snapshot_of(shared: Shared, watches: dict[str, Watch]) -> Snapshot:
    now, config = shared.clock(), shared.config
    published = {name: watch.published for name, watch in watches.items()}
    snapshot = Snapshot(
        {name: watches[name].table_status(state) for name, state in published.items()},
        {
            name: watches[each.table].status(published[each.table], each, now)
            for name, each in config.workloads.items()
        },
        config.stale_after_seconds,
    )
    return with_shared_host(snapshot, config.host.memory_bytes, now)


def _follow_tables(history: Writer, config: Config) -> None:
    """A table that is only read in another way keeps its growth."""
    for name, settings in config.tables.items():
        record, source = history.table(name), stored.source_of(settings)
        if record and record.source != source and record.place in (None, stored.place_of(settings)):
            history.copy_shapes(record.source, source)


def _follow_workloads(history: Writer, config: Config) -> None:
    """A definition keeps its runs and its trials under a new name."""
    for name, runs in stored.stray_runs(history, config).items():
        history.move_runs(runs, name)
    known = history.workload_names()
    newcomers = {
        name: retrain_scope(workload, stored.source_of(config.tables[workload.table]))
        for name, workload in config.workloads.items()
        if name not in known
    }
    for old in known:
        if old not in config.workloads and (record := history.workload(old)):
            heirs = (name for name, new in newcomers.items() if record.scope.is_same_retrain(new))
            if heir := next(heirs, None):
                history.rename_workload(old, heir)
                del newcomers[heir]


def _forget_the_unconfigured(history: Writer, config: Config, now: float) -> None:
    for standing in history.standing_alerts():
        if standing.alert.workload not in config.workloads:
            alert = alerts.withdrawal(standing.alert, now)
            history.announce(alert)
            log.info("RESOLVED: %s", alert.text)
    sources = [stored.source_of(table) for table in config.tables.values()]
    history.forget_all_but(config.tables, sources, config.workloads, now)
