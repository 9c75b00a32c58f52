"""From a cost to a verdict and advice. No I/O, and the time is always given."""
