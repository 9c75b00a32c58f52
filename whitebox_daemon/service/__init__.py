"""The daemon's life: schedule, signals, reload, readiness and the delivery of alerts."""
