"""Metrics, health and the status page. All of it reads one immutable snapshot."""
