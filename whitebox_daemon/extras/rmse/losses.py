"""What a remedy does to the RMSE, from the changes that were tried on a sample."""

import json
import math
from itertools import pairwise

from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms.base import Params


def alternative_name(changes: Params) -> str:
    return json.dumps(changes, sort_keys=True)


def scale_of_rmse(evidence: Evidence | None) -> float:
    """The RMSE that the changes were measured from."""
    return max((each.before for each in (evidence.losses if evidence else ())), default=0) or 1.0


def rmse_change(
    workload: Workload, evidence: Evidence | None, name: str, share: float | None = None
) -> float | None:
    """With `share` of a parameter, or of the ratings when a side is cut, or for an alternative.

    None where nothing that drastic was tried.
    """
    if evidence is None or not workload.predict_rmse or evidence.params != workload.params:
        return None
    tried = sorted(
        (each.share, each.after - each.before) for each in evidence.losses if each.name == name
    )
    if share is None:
        return round(tried[0][1], 4) if tried else None
    for (less, worse), (more, better) in pairwise([*tried, (1.0, 0.0)]):
        if less <= share <= more and less < more:
            return round(
                better + (worse - better) * math.log(more / share) / math.log(more / less), 4
            )
    return None
