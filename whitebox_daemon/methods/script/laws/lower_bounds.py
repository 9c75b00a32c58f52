"""The least that a table costs, by what trials on parts of it were seen to use."""

from collections.abc import Sequence

import numpy as np

from whitebox_daemon.methods.script.laws.readings import Readings
from whitebox_daemon.methods.script.laws.terms import Term, sizes_of
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial

# Rows come and go. A table that keeps this share of each count is as large as it was.
_AS_LARGE = 0.95
_POWERS = np.array([[1], [1], [1], [2], [2], [1], [1]])


def least_used(
    readings: Readings, trials: Sequence[Trial], shape: Shape, law: Sequence[Term] = ()
) -> float:
    """What a trial used, any table as large uses too. The terms of `law` are known to matter, so
    the table may be no smaller in those.
    """
    tried, table = sizes_of(trial.shape for trial in trials), sizes_of([shape])
    within = np.all(np.array(tried) * _AS_LARGE**_POWERS <= np.array(table), axis=0)
    for term in law:
        within &= term.size(tried) <= term.size(table)
    return float(np.max(within * np.array([readings.read(each) for each in trials]), initial=0))
