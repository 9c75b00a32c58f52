"""Runs inside the workload's own interpreter: standard library only at module level."""
