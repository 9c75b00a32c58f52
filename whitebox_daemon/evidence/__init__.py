"""A round of trials: running one, and what it is valid for."""
