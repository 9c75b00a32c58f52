"""The forecast that stood for a run which is recorded after the fact."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.resources import Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload

_SAME_SIZE = 0.01
"""Counts within this share of each other give costs that a real run can't tell apart."""


@dataclass(frozen=True)
class PastForecasts:
    logged: Sequence[Forecast] = ()
    """Each day's last, with today's settings, oldest first."""
    inputs: Inputs | None = None
    """What today's forecast is made from."""
    tried_seconds: float = 0.0
    """When its trials ran."""

    def at(self, moment: float, shape: Shape | None) -> Mapping[Resource, Estimate]:
        """Empty for a run from before Whitebox watched the workload, on a table of another size."""
        if shape is None:
            return {}
        alike = [each for each in self.logged if each.shape and _is_alike(each.shape, shape)]
        if alike:
            made_before = [each for each in alike if each.timestamp_seconds <= moment]
            return (made_before[-1] if made_before else alike[0]).cost.limited
        if self.inputs is None or moment < self.tried_seconds:
            return {}
        # The log has lost it, but the trials and runs that it was made from are still there.
        from whitebox_daemon.forecast.forecast import corrected_model

        earlier = [run for run in self.inputs.real_runs if run.finished_seconds < moment]
        model = corrected_model(replace(self.inputs, shape=shape, real_runs=earlier), moment)
        return model.cost(shape).limited


def _is_alike(one: Shape, other: Shape) -> bool:
    return all(
        math.isclose(getattr(one, count), getattr(other, count), rel_tol=_SAME_SIZE)
        for count in ("ratings", "users", "items")
    )


def past_forecasts(config: Config, workload: Workload) -> PastForecasts:
    with reading(config.state_dir) as history:
        table = stored.stored_table(history, config, workload.table)
        if table.status.shape is None:
            return PastForecasts()
        logged = history.past_forecasts(workload.name)
        found = stored.stored_round(history, workload, table.source)
        inputs = stored.inputs_of(history, config, workload, table.status.shape)
    own = [each for each in logged if each.definition == workload.definition and each.cost.limited]
    return PastForecasts(own, inputs, found.finished_seconds if found else 0.0)
