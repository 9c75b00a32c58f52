"""Remedies that train on less: the busiest users or items, or the newest ratings."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from whitebox_daemon.extras.rmse.losses import rmse_change
from whitebox_daemon.forecast.remedies.kept import (
    around,
    ids_with_minimum,
    keeping_busiest,
    keeping_newest,
    newest_of_either,
)
from whitebox_daemon.forecast.remedies.own_filter import passing_share
from whitebox_daemon.forecast.remedies.situation import CostOn, Option, Situation, round_numbers
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.subsets import OTHER_SIDE, Side, Subset, Subsets
from whitebox_daemon.values.table import Shape

_COUNTS = ("ratings", "users", "items")
_LEAST_KEPT_SHARE = 0.02
"""Advice to keep less of the ratings than this is no advice."""
_DRASTIC_SHARE = 0.9
"""A cut that drops more of the users or items than this is offered only if no other is better."""
_FEWEST_KEPT = 100
"""No remedy keeps fewer users or items than this."""
_NEARLY_ALL = 0.99
"""A minimum count is simpler to apply, so it leads if it keeps this share of the ids that fit."""
_LIKE_COUNTED = 0.1
"""Minimum counts and days are named for a table that is within this share of the counted one."""
_SPANS = (("days", 86400), ("hours", 3600), ("minutes", 60))
_FEWEST_OF_A_SPAN = 30
"""A window is given in the longest unit of which it holds this many, so rounding loses little."""


def _share_text(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{min(share, 0.99):.0%}"


def _dropping(case: Situation, remedy: Remedy, cost_on: CostOn, kept: Shape, exact: bool) -> Option:
    whole = case.target.expected
    dropped = {name: getattr(whole, name) - getattr(kept, name) for name in _COUNTS}
    shares = {name: count / getattr(whole, name) for name, count in dropped.items()}
    *first, last = (
        f"{n:,} {name} ({_share_text(shares[name])})" for name, n in dropped.items() if n
    )
    listed = f"{', '.join(first)} and {last}" if first else last
    return Option(
        replace(remedy, **{f"dropped_{name}": count for name, count in dropped.items()}),
        cost_on,
        listed if exact else f"at least {listed}",
        loss=(shares["ratings"] + max(shares["users"], shares["items"])) / 2,
    )


class _Busiest:
    def __init__(self, case: Situation, side: Side, passing: float) -> None:
        self.case, self.side, self.passing = case, side, passing
        self.subsets = case.subsets if getattr(case.subsets, side, None) else None

    def _kept(self, shape: Shape, most: int) -> Shape:
        return keeping_busiest(shape, self.subsets, self.side, most)

    def _cost(self, most: int, shape: Shape) -> Cost:
        """A script's own filter has dropped the least active already, and that saves nothing."""
        return self.case.model.cost(self._kept(shape, math.ceil(most / self.passing)))

    def _least_minimum(self, most: int) -> tuple[Subset, int] | None:
        """The least minimum count that keeps no more than `most` ids, and how many it keeps."""
        subsets, shape = self.subsets, self.case.target.high
        if subsets is None or subsets.drift_to(self.case.target.expected) > _LIKE_COUNTED:
            return None
        series = reversed(getattr(subsets, self.side))
        pairs = ((each, ids_with_minimum(shape, subsets, self.side, each)) for each in series)
        return next((pair for pair in pairs if _FEWEST_KEPT <= pair[1] <= most), None)

    def _is_arbitrary(self, most: int) -> bool:
        """Most of what it keeps would be chosen among ids with equal counts, and no dates."""
        if self.subsets is None or self.subsets.newest:
            return False
        share = most / getattr(self.case.target.expected, self.side)
        ids = share * getattr(self.subsets.shape, self.side)
        fewer, more = around(self.subsets, self.side, ids)
        return bool((ids - getattr(fewer, self.side)) * more.bound > fewer.ratings)

    def _by_minimum(self, minimum: Subset, most: int) -> tuple[Remedy, CostOn]:
        side, subsets = self.side, self.subsets
        assert subsets

        def cost_on(shape: Shape) -> Cost:
            return self._cost(ids_with_minimum(shape, subsets, side, minimum), shape)

        text = f"Train on the {most:,} {side} with at least {minimum.bound:,} ratings each"
        return Remedy(side, text, most=most, min_ratings=minimum.bound), cost_on

    def _by_number(self, most: int, minimum: tuple[Subset, int] | None) -> tuple[Remedy, CostOn]:
        notes = (
            ["among equals, the latest to be active"]
            if self.subsets and self.subsets.newest
            else []
        )
        if minimum:
            notes.append(f"a minimum of {minimum[0].bound:,} ratings each keeps {minimum[1]:,}")
        text = f"Train on the {most:,} {self.side} with the most ratings"
        text += f" ({'; '.join(notes)})" if notes else ""
        least = minimum[0].bound if minimum else None
        return Remedy(self.side, text, most=most, min_ratings=least), partial(self._cost, most)

    def options(self) -> Iterator[Option]:
        case, side, whole = self.case, self.side, self.case.target.expected
        numbers = round_numbers(_FEWEST_KEPT, getattr(whole, side), 3)
        if not (most := case.last_fitting(numbers, lambda n: partial(self._cost, n))):
            return
        minimum = self._least_minimum(most)
        exact = False
        if minimum and (minimum[1] >= _NEARLY_ALL * most or self._is_arbitrary(most)):
            most, exact = minimum[1], minimum[1] == getattr(minimum[0], side)
            remedy, cost_on = self._by_minimum(*minimum)
        elif self._is_arbitrary(most):
            return
        else:
            remedy, cost_on = self._by_number(most, minimum)
        kept = self._kept(whole, most)
        share = kept.ratings / whole.ratings
        if share >= _LEAST_KEPT_SHARE and case.fits(cost_on):
            worse = rmse_change(case.workload, case.model.evidence, side, share)
            yield _dropping(case, replace(remedy, rmse_change=worse), cost_on, kept, exact)


def _span_text(seconds: int) -> str:
    spans = (f"{seconds // n:,} {name}" for name, n in _SPANS if seconds >= _FEWEST_OF_A_SPAN * n)
    return next(spans, f"{seconds:,} seconds")


def _window(case: Situation, subsets: Subsets) -> Iterator[Option]:
    whole, drift = case.target.expected, subsets.drift_to(case.target.expected)

    def within(window: Subset) -> CostOn:
        """It holds a fixed number of ratings, so growth changes only which ids those have."""
        kept = newest_of_either(whole, case.target.high, subsets, window)

        def cost_on(shape: Shape) -> Cost:
            user_id, item_id = shape.largest_user_id, shape.largest_item_id
            return case.model.cost(replace(kept, largest_user_id=user_id, largest_item_id=item_id))

        return cost_on

    least, ratings = _LEAST_KEPT_SHARE * subsets.shape.ratings, subsets.shape.ratings
    windows = [each for each in subsets.newest if least <= each.ratings < ratings]
    if window := case.last_fitting(windows, within):
        kept = keeping_newest(whole, subsets, window)
        seconds = window.bound if drift <= _LIKE_COUNTED else None
        text = f"Train on the newest {kept.ratings:,} ratings"
        text += f", about the table's last {_span_text(seconds)}" if seconds else ""
        remedy = Remedy("window", text, most=kept.ratings, window_seconds=seconds)
        if kept.ratings < whole.ratings:
            yield _dropping(case, remedy, within(window), kept, exact=not drift)


def _cuts(case: Situation) -> Iterator[Option]:
    for side in OTHER_SIDE:
        if passing := passing_share(case.model.evidence, side):
            yield from _Busiest(case, side, passing).options()
    if case.subsets and case.subsets.newest:
        yield from _window(case, case.subsets)


def less_data(case: Situation) -> list[Option]:
    def is_drastic(remedy: Remedy) -> bool:
        whole = case.target.expected
        shares = (
            (remedy.dropped_users or 0) / whole.users,
            (remedy.dropped_items or 0) / whole.items,
        )
        return max(shares) > _DRASTIC_SHARE

    cuts = sorted(_cuts(case), key=lambda option: option.loss)
    return [*cuts[:1], *(each for each in cuts[1:] if not is_drastic(each.remedy))]
