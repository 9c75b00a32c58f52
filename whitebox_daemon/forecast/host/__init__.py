"""Which retrains share the host, when they run together, and when else they could start."""
