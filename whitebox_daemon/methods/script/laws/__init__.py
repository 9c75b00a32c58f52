"""The cost laws that a script's trials are fitted to. The planner uses them too."""
