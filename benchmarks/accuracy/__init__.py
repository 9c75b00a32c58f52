"""Forecasts against real retrains, for every model and contender."""
