"""The shape that a table had at a past run, from the daemon's counts and its own timestamps."""

import math
import sys
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.history.reader import reading
from whitebox_daemon.methods import has_trials
from whitebox_daemon.tables import open_table
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.workload import Workload

_POINTS = 1000
"""At which the table's timestamps are counted: daily or finer, for up to three years of ratings."""


@dataclass(frozen=True)
class PastShapes:
    watched: Sequence[DatedShape]
    """As the history has them."""
    dated: Sequence[DatedShape] = ()
    """By the ratings' timestamps."""
    today: Shape | None = None

    @property
    def earliest(self) -> Shape | None:
        return self.watched[0].shape if self.watched else self.today

    def at(self, moment: float) -> Shape | None:
        watched, dated = _before(self.watched, moment), _before(self.dated, moment)
        if watched and dated and watched.timestamp_seconds >= self.dated[-1].timestamp_seconds:
            return watched.shape
        # Timestamps miss what was deleted since, and the history what came between two counts.
        known = [each.shape for each in (watched, dated) if each and each.shape.ratings]
        return max(known, key=lambda each: each.ratings, default=None)

    def with_counts(self, moment: float, counts: Mapping[str, int]) -> Shape | None:
        """What `counts` leaves out is taken from the known shape that is most like it."""
        then = self.at(moment)
        if not counts:
            return then

        def log_ratios(shape: Shape) -> list[float]:
            return [math.log(count / getattr(shape, name)) for name, count in counts.items()]

        others = (self.today, *(each.shape for each in (*self.watched, *self.dated)))
        known = [then] if then else [each for each in others if each and each.ratings]
        if not known:
            raise WhiteboxError("the table has no ratings to hold these runs against")
        like = min(known, key=lambda each: sum(map(abs, log_ratios(each))))
        factor = math.exp(sum(log_ratios(like)) / len(counts))
        ratings, users, items = (
            counts.get(name) or math.ceil(getattr(like, name) * factor)
            for name in ("ratings", "users", "items")
        )
        # The degrees are taken to be as uneven as they are there.
        squared = (ratings / like.ratings) ** 2
        return replace(
            like,
            ratings=ratings,
            users=users,
            items=items,
            user_degree_squares=like.user_degree_squares * squared * like.users / users,
            item_degree_squares=like.item_degree_squares * squared * like.items / items,
        )


def _before(shapes: Sequence[DatedShape], moment: float) -> DatedShape | None:
    index = bisect_right(shapes, moment, key=lambda each: each.timestamp_seconds)
    return shapes[index - 1] if index else None


def with_count(config: Config, workload: Workload, run: RealRun) -> RealRun:
    """Where runs are all the evidence, one can't wait for a count that may follow more growth."""
    if run.shape is None and not has_trials(workload):
        settings = config.tables[workload.table]
        with suppress(WhiteboxError), open_table(settings, sampling=False) as opened:
            return replace(run, shape=opened.scan(), uncounted=False)
    return run


def watched_shapes(config: Config, table: str) -> PastShapes:
    with reading(config.state_dir) as history:
        return PastShapes(history.shapes(stored.source_of(config.tables[table])))


def counted_shapes(config: Config, table: str) -> PastShapes:
    """Reads the whole table. If this user can't, the daemon's counts have to do."""
    past = watched_shapes(config, table)
    try:
        with open_table(config.tables[table], sampling=False) as opened:
            past = replace(past, today=opened.scan())
            past = replace(past, dated=opened.backfill(_POINTS))
    except WhiteboxError as error:
        print(f"whitebox: the table's past sizes can't be read from it: {error}", file=sys.stderr)
    return past
