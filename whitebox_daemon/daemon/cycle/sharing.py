"""How one table's pass sees the retrains of the other tables on the same host."""

from whitebox_daemon.daemon.cycle.watch import Watch
from whitebox_daemon.forecast.host.sharing import retrain_of, shared_host
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.workload import Workload


def share_retrains(watch: Watch) -> None:
    """Tell the other tables what this one's retrains need, and take note of theirs."""
    retrains = watch.shared.retrains
    for workload in watch.workloads:
        record = watch.state.workloads[workload.name].record
        retrains[workload.name] = retrain_of(workload, record.forecast if record else None)
    watch.retrains_seen = dict(retrains)


def others_have_moved(watch: Watch) -> bool:
    return watch.retrains_seen != watch.shared.retrains


def standing_forecast(watch: Watch, workload: Workload, now: float) -> Forecast:
    """With its doubts and its overlaps."""
    forecast = watch.status(watch.state, workload, now).forecast
    assert forecast
    host = shared_host(watch.retrains_seen.values(), watch.shared.config.host.memory_bytes, now)
    return host.judged(workload, forecast)
