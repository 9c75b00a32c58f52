"""Why a trial failed, from its standard error."""
