"""Data and training, shared by all models."""
