"""Where a script's trials run, so that they change nothing and reach nobody."""
