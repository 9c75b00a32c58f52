"""Which ratings a sample takes, and writing it."""
