"""The daemon: its life, its passes over the tables, and what commands read of its state."""
