"""The steps of the retrain."""
