"""Cost laws for scripts that we can't see into. Both the planner and the forecast use them."""
