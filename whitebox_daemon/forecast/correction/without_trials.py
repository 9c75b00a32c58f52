"""Which runs count for a job that has no trials, and so nothing else to hold them against."""

import statistics
from collections.abc import Sequence

from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import Shape

_CLIENT_BYTES = 64 * 2**20
"""A program that only starts the job elsewhere, such as `docker run` or `ssh`, stays under this."""
_LARGE_CLIENT_BYTES = 4 * _CLIENT_BYTES
"""One that is written in Python or Java may come to this."""
_CLIENT_SHARE = 0.2
"""A fall to this share of the earlier runs, and to a client's size, is not taken for new code."""
_RATING_BYTES = 4
"""The least that a trainer holds of each rating."""
_RATING_SECONDS = 1e-7
"""No retrain gets through a rating faster."""
_CORRELATION = 0.95
"""Memory that follows a count this closely is a trainer's, however little it is."""
_EARLIER_RUNS = 5
"""The runs before it that a small run is held against, and the fewest that show a correlation."""


def too_small(successes: Sequence[tuple[RealRun, Shape]]) -> list[bool]:
    """For each run on its table, oldest first, whether it can't have been a whole retrain."""
    peaks = [(peak, shape) for run, shape in successes if (peak := run.used.get(MEMORY))]
    is_small_job = _follows_table([each for each in peaks if each[0] < _LARGE_CLIENT_BYTES])
    answers: list[bool] = []
    earlier: list[tuple[float, Shape]] = []
    for run, shape in successes:
        peak, seconds = run.used.get(MEMORY), run.used.get(TIME)
        small = bool(seconds and seconds < _RATING_SECONDS * shape.ratings)
        if peak:
            least = _RATING_BYTES * shape.ratings + (0 if is_small_job else _CLIENT_BYTES)
            small = small or peak < least or _fell_to_a_client(peak, shape, earlier)
            earlier += [] if small else [(peak, shape)]
        answers.append(small)
    return answers


def _fell_to_a_client(peak: float, shape: Shape, earlier: Sequence[tuple[float, Shape]]) -> bool:
    """It takes two earlier runs, so that one mistyped figure sets nothing aside."""
    scaled = [
        used * min(shape.ratings / then.ratings, 1) ** 2 for used, then in earlier[-_EARLIER_RUNS:]
    ]
    usual = statistics.median_low(scaled) if len(scaled) > 1 else 0
    return peak < min(_LARGE_CLIENT_BYTES, _CLIENT_SHARE * usual)


def _follows_table(peaks: Sequence[tuple[float, Shape]]) -> bool:
    used = [peak for peak, _ in peaks]
    if len(used) < _EARLIER_RUNS or len(set(used)) == 1:
        return False
    sides = zip(*((shape.ratings, shape.users, shape.items) for _, shape in peaks), strict=True)
    return any(
        len(set(counts)) > 1 and statistics.correlation(counts, used) > _CORRELATION
        for counts in sides
    )
