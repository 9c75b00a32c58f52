"""The forecast that a retrain starting now is judged by."""

import os

from whitebox_daemon.config import Config
from whitebox_daemon.cycle.stored import read_status
from whitebox_daemon.forecasting.staleness import after_growth, doubted
from whitebox_daemon.tables.files.parts import stored_bytes
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast


def gate_forecast(config: Config, name: str, now: float) -> Forecast:
    """An export often ends just before the retrain, and so after the daemon's last poll."""
    status, table = read_status(config, name, now)
    forecast, settings = status.forecast, config.tables[status.workload.table]
    assert forecast
    if not (table.stored_bytes and settings.path) or forecast.verdict == "unknown":
        return forecast
    try:
        size = stored_bytes(settings) or 0
    except WhiteboxError, OSError:
        # This user need not be able to read the table, so only its absence tells anything.
        is_gone = os.access(settings.path.parent, os.X_OK) and not settings.path.exists()
        return doubted(forecast, f"The table {settings.path} is gone.") if is_gone else forecast
    return after_growth(forecast, size / table.stored_bytes)
