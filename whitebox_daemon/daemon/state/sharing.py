"""One workload's forecast beside the stored ones of the others on its host."""

from collections.abc import Callable

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.daemon.state.current import stored_forecast
from whitebox_daemon.forecast.host.placement import placed
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.workload import Workload


def beside_others(
    config: Config,
    workload: Workload,
    forecast: Forecast,
    now: float,
    answer: Callable[[Inputs], Forecast] | None = None,
) -> Forecast:
    """Where the table isn't as it was stored, `answer` forecasts the others that train on it."""
    if not (workload.schedule and forecast.host and forecast.host.is_shared):
        return forecast
    from whitebox_daemon.forecast.host.sharing import retrain_of, shared_host

    scheduled = [each for each in config.workloads.values() if each.schedule]
    others = [each for each in scheduled if each.name != workload.name]
    with reading(config.state_dir) as history:
        # `--host-memory` gives a workload another machine's size, and doesn't move it here.
        configured = config.workload(workload.name)
        host = placed(configured, stored.stored_runs(history, config, configured)).host
        tables = {name: stored.stored_table(history, config, name) for name in config.tables}
        found = {
            each.name: stored_forecast(history, config, each, tables[each.table]) for each in others
        }
        shape = tables[workload.table].status.shape
        changed = {
            each.name: stored.inputs_of(history, config, each, shape)
            for each in others
            if answer and shape and each.table == workload.table
        }
    if not (host and host.is_shared):
        return forecast

    def forecast_of(name: str) -> Forecast | None:
        if name == workload.name:
            return forecast
        if answer and name in changed:
            return answer(changed[name])
        record = found[name].made_current(now)
        return record.forecast if record else None

    retrains = (retrain_of(each, forecast_of(each.name)) for each in scheduled)
    return shared_host(retrains, forecast.host.memory_bytes, now).judged(workload, forecast)
