"""`whitebox check`: what it looks at, and the daemon's side of its question."""
