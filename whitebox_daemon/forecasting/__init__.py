"""From trials and shapes to costs, verdicts and advice. No I/O, and the time is always given."""
