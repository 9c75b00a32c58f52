"""Timing slices of Surprise's epochs.

The library's own compiled loops run on the real trainset. They call back into the trainset once
an epoch, or once a user, and that is where the clock is read and where they are stopped.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any, Callable, Iterator

from ...meter import Meter, Span, now, since
from ..slicing import Enough, Lists, Walk, by_squared_degree, record_batches

Build = Callable[[], Any]

ENDLESS = 2**31 - 1
"""A number of epochs that is never reached, so that the clock stops the loop."""
_THIN_ENTITIES = 1000
"""The users, and the items, of the made-up trainset that has one rating for each."""
_RUN_RATINGS = 6
"""How many of a user's ratings SVD++ is timed on, after the first."""
_FULL_SHARE = 0.7
"""The share of the slices' time for epochs with all factors, if one with one factor follows."""
_SVDPP_FULL_SHARE = 0.85
_SVDPP_LIGHT_SHARE = 0.15
"""The shares of SVD++'s time for slices with all factors, and with one."""
_LEAST_STRIDE = 4
"""Means are timed on at most every fourth list."""


def _trainset(by_user: Lists, by_item: Lists) -> Any:
    import surprise

    ratings = sum(map(len, by_user.values()))
    return surprise.Trainset(by_user, by_item, len(by_user), len(by_item), ratings, (0, 5), {}, {})


def _thin_trainset() -> Any:
    """One rating for each user and item: its cost is what users and items cost by themselves."""
    lists = {entity: [(entity, 3.0)] for entity in range(_THIN_ENTITIES)}
    return _trainset(lists, lists)


def _time_fit(build: Build, trainset: Any) -> Span:
    start = now()
    build().fit(trainset)
    return since(start)


def _segments(build: Build, trainset: Any, marker: str, seconds: float) -> list[Span]:
    """The set-up, then at least one epoch. An epoch begins by calling the trainset's `marker`."""
    original, marks = getattr(trainset, marker), [now()]

    def mark() -> Any:
        # The global mean walks the ratings too, once, as part of the set-up.
        if trainset._global_mean is not None or marker != "all_ratings":
            marks.append(now())
            next_end = 2 * marks[-1].wall_seconds - marks[-2].wall_seconds
            if len(marks) > 2 and next_end > marks[0].wall_seconds + seconds:
                raise Enough
        return original()

    setattr(trainset, marker, mark)
    try:
        with contextlib.suppress(Enough):
            build().fit(trainset)
    finally:
        delattr(trainset, marker)
    return [after.minus(before) for before, after in zip(marks, marks[1:])]


def _apart_from_entities(meter: Meter, name: str, thin: Span, trainset: Any) -> Span:
    """Record the cost of an entity, and return what this trainset's entities cost in all."""
    meter.record(name, 2 * _THIN_ENTITIES, thin)
    # Waits for a processor are left out: scaled up, one could exceed the whole epoch.
    return thin.undisturbed().times((trainset.n_users + trainset.n_items) / (2 * _THIN_ENTITIES))


def time_one_pass(build: Build, trainset: Any, meter: Meter) -> None:
    meter.record("setup_entities", 1)
    meter.record("setup_ratings", trainset.n_ratings, _time_fit(build, trainset))
    meter.record("fitted", 1)


def time_epochs(
    build: Build,
    trainset: Any,
    meter: Meter,
    seconds: float,
    *,
    marker: str = "all_ratings",
    lightest: Build | None = None,
    further_steps: int = 0,
) -> None:
    """An epoch is `visits`, timed with one factor or cluster, and the `arithmetic` of the rest."""
    thin_setup, thin_epoch = _segments(build, _thin_trainset(), marker, 0)
    setup_entities = _apart_from_entities(meter, "setup_entities", thin_setup, trainset)
    epoch_entities = _apart_from_entities(meter, "epoch_entities", thin_epoch, trainset)
    ratings = trainset.n_ratings

    setup, *epochs = _segments(
        build, trainset, marker, seconds * (_FULL_SHARE if further_steps else 1)
    )
    meter.record("setup_ratings", ratings, setup.minus(setup_entities))
    epochs = [epoch.minus(epoch_entities) for epoch in epochs]
    if lightest is None or not further_steps:
        meter.record("arithmetic", 1)
        for epoch in epochs:
            meter.record("visits", ratings, epoch)
        return
    light = _segments(lightest, trainset, marker, 0)[1].minus(epoch_entities)
    visits = min([light, *epochs], key=lambda span: span.cpu_seconds)
    for epoch in epochs:
        # Split in proportion, so that the two add up to the epoch on every clock.
        share = visits.cpu_seconds / max(epoch.cpu_seconds, 1e-9)
        meter.record("visits", ratings, epoch.times(share))
        meter.record("arithmetic", ratings * further_steps, epoch.times(1 - share))


def time_means(build: Build, lists: Lists, meter: Meter) -> None:
    """The averages that k-NN and SlopeOne take of each of `lists`, from an even part of them."""

    def without_similarities() -> Any:
        algorithm = build()
        algorithm.compute_similarities = lambda: None
        return algorithm

    thin = _time_fit(without_similarities, _thin_trainset())
    meter.record("mean_entities", _THIN_ENTITIES, thin)
    part = dict(
        enumerate(list(lists.values())[:: max(_LEAST_STRIDE, len(lists) // _THIN_ENTITIES)])
    )
    trainset = _trainset(part, part)
    spent = _time_fit(without_similarities, trainset)
    meter.record(
        "mean_ratings",
        trainset.n_ratings,
        spent.minus(thin.undisturbed().times(len(part) / _THIN_ENTITIES)),
    )


def time_svdpp(
    build: Callable[[int], Any], factors: int, trainset: Any, meter: Meter, seconds: float
) -> None:
    """One epoch can take minutes, so time a few ratings of users drawn by their share of it."""
    thin_setup, _ = _segments(lambda: build(factors), _thin_trainset(), "all_ratings", 0)
    setup_entities = _apart_from_entities(meter, "setup_entities", thin_setup, trainset)
    by_user, draws = trainset.ur, by_squared_degree(trainset.ur)

    def visit() -> Iterator[Any]:
        user = next(draws)
        ratings = by_user[user]
        start = time.process_time()
        yield user, ratings[:1]
        # A user's first rating pulls their list into the cache, and the others find it there.
        warmed = time.process_time()
        run = ratings[1 : 1 + _RUN_RATINGS]
        yield user, run
        each = (time.process_time() - warmed) / max(1, len(run))
        costs.append((warmed - start + each * (len(ratings) - 1)) / len(ratings) ** 2)

    def run(algorithm: Any, seconds: float, record: Callable[[float, Span], None]) -> None:
        def walk() -> Iterator[Any]:
            if trainset._global_mean is None:
                yield from by_user.items()
                return
            if algorithm.n_factors == factors:
                meter.record(
                    "setup_ratings", trainset.n_ratings, since(start).minus(setup_entities)
                )
                meter.record("fitted", 1)
            yield from record_batches(visit, costs, seconds, record)

        trainset.ur = Walk(by_user, walk)
        start = now()
        with contextlib.suppress(Enough):
            algorithm.fit(trainset)
        trainset.ur = by_user

    costs: list[float] = []
    full: list[tuple[float, Span]] = []
    light: list[tuple[float, Span]] = []
    run(build(factors), _SVDPP_FULL_SHARE * seconds, lambda *batch: full.append(batch))
    if factors > 1:
        run(build(1), _SVDPP_LIGHT_SHARE * seconds, lambda *batch: light.append(batch))
    pair_seconds = min(span.cpu_seconds / pairs for pairs, span in light or full)
    for pairs, span in full:
        share = min(1.0, pair_seconds * pairs / span.cpu_seconds) if light else 1.0
        meter.record("pairs", pairs, span.times(share))
        meter.record("arithmetic", pairs * max(1, factors - 1), span.times(1 - share))
