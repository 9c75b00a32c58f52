"""Forecasts the wall time and peak memory of a recommender's next retrain."""
