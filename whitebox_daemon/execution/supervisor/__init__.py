"""The small parent of each trial. It imports nothing that takes long."""
