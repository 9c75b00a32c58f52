"""One pass over one table: the only place where the stages meet."""
