"""Every table's watch under one config, and the snapshot of them all."""

import logging

from whitebox_daemon.cycle import alerts, private
from whitebox_daemon.cycle.shared import Shared
from whitebox_daemon.cycle.stored import source_of
from whitebox_daemon.cycle.watch import Watch
from whitebox_daemon.forecasting.staleness import aged
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.history.store import Writer
from whitebox_daemon.trials.environment import withhold
from whitebox_daemon.values.status import Snapshot

log = logging.getLogger(__name__)


class Watches:
    def __init__(self, shared: Shared) -> None:
        self._shared, config = shared, shared.config
        withhold(config.secret_variables)
        private.drop_unused_caches(config)
        with shared.writing() as history:
            self._forget_the_unconfigured(history)
        with reading(config.state_dir) as stored:
            self.all = [Watch(shared, name, stored) for name in config.tables]
            self.notice_runs(stored)

    def notice_runs(self, history: Reader) -> None:
        known = self._shared.last_run_ids
        self._shared.last_run_ids = known | history.last_run_ids(max(known.values(), default=0))

    def snapshot(self) -> Snapshot:
        now, config = self._shared.clock(), self._shared.config
        published = {watch.name: watch.ledger.published for watch in self.all}
        return Snapshot(
            {name: each.table for name, each in published.items()},
            {
                name: aged(published[each.table].workloads[name], now, config.stale_after_seconds)
                for name, each in config.workloads.items()
            },
            config.stale_after_seconds,
        )

    def _forget_the_unconfigured(self, history: Writer) -> None:
        config, now = self._shared.config, self._shared.clock()
        for standing in history.standing_alerts():
            if standing.alert.workload not in config.workloads:
                alert = alerts.withdrawal(standing.alert, now)
                history.put_standing(alert.workload, alert.kind, None)
                history.announce(alert)
                log.info("RESOLVED: %s", alert.text)
        sources = [source_of(table) for table in config.tables.values()]
        history.forget_all_but(config.tables, sources, config.workloads, now)
