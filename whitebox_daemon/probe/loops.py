"""Decides, as a loop of the job starts, whether it is of epochs, a sweep of data, or neither."""

from __future__ import annotations

import sys
import time
from _thread import _local
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType
from typing import Any
from weakref import ref

from .epochs import Epochs
from .ledger import ALL_CUTS, Ledger
from .loop_kinds import Kind
from .own_code import is_own
from .sweeps import FEWEST_PASSES, sweep

_FEWEST_EPOCHS = 3
_MOST_EPOCHS = 10_000
_MOST_INDEXED_EPOCHS = 500
"""A longer loop whose variable picks data goes over users or items."""
_MOST_REPEATS = 5_000_000
_BRIEF_SECONDS, _BRIEF_RUNS = 0.02, 30
"""A loop that has ended this soon this many times in a row is no longer watched."""
_FIRST_EPOCH_PATIENCE = 3
"""The heap takes many batches to settle, so the first epoch's sweeps are watched longer."""
_REPEAT_PATIENCE = 0.3


class _Running(_local):
    def __init__(self) -> None:
        self.epochs: list[Epochs] = []
        self.feeder: ref[Any] | None = None
        """A generator of batches that a sweep reads, and whose own loop is cut instead."""


class Loops:
    """What rewritten code calls."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._running = ledger, _Running()
        self._brief_runs: dict[tuple[Any, ...], int] = {}
        self._swept: set[tuple[str, int]] = set()

    def over(
        self,
        passes: Any,
        site: tuple[Any, ...],
        conditions: Callable[[int], tuple[Any, ...]] | None,
        lists: Callable[[], tuple[Any, ...]] | None,
    ) -> Any:
        if self._brief_runs.get(site, 0) >= _BRIEF_RUNS:
            return passes
        file, line, shift, *flags = site
        kind, place = Kind(*flags), (file, line)
        inner = passes.iterable if type(passes).__module__.startswith("tqdm") else passes
        feeder = self._running.feeder() if self._running.feeder else None
        is_feeder = kind.yields and feeder is not None and feeder.gi_frame is sys._getframe(1)
        is_safe = self._is_safe_to_sweep(kind) and (is_feeder or not kind.yields)
        if is_safe and type(inner) is GeneratorType:
            self._running.feeder = ref(inner)
            return passes
        may_sweep = is_safe and _length(inner) >= FEWEST_PASSES
        if may_sweep and is_feeder:
            return self._watched(site, self._sweep(inner, place))
        if _may_be_epochs(inner, kind):
            if kind.is_named or (kind.repeats and not (kind.builds or kind.yields)):
                self._ledger.note_epochs()
            epochs = Epochs(self._ledger, place, kind, inner, conditions, shift, lists)
            return self._watched(site, self._epochs(epochs, place, may_sweep))
        if may_sweep:
            return self._watched(site, self._sweep(inner, place))
        self._brief_runs[site] = self._brief_runs.get(site, 0) + 1
        return passes

    def span(self, start: Any, end: Any, is_inclusive: bool) -> Iterable[Any]:
        if type(start) is type(end) is int:
            return range(start, end + is_inclusive)
        return _count(start, end, is_inclusive)

    def remainder(self, number: Any, period: Any) -> Any:
        if type(number) is type(period) is int:
            for epochs in self._running.epochs:
                epochs.note_period(number, period)
        return number % period

    def _is_safe_to_sweep(self, kind: Kind) -> bool:
        """Setting elements is safe to cut only where it is done again in each epoch."""
        is_repeated = any(each.kind.repeats or each.kind.is_named for each in self._running.epochs)
        is_safe = not (kind.builds or kind.may_stop) and (is_repeated or not kind.stores)
        return self._ledger.level >= ALL_CUTS and is_safe

    def _watched(self, site: tuple[Any, ...], passes: Iterator[Any]) -> Iterator[Any]:
        start = time.monotonic()
        try:
            yield from passes
        finally:
            is_brief = time.monotonic() - start < _BRIEF_SECONDS
            self._brief_runs[site] = (self._brief_runs.get(site, 0) + 1) * is_brief

    def _epochs(self, epochs: Epochs, place: tuple[str, int], may_sweep: bool) -> Iterator[Any]:
        running = self._running.epochs
        running.append(epochs)
        try:
            rest = yield from epochs.run()
        finally:
            running.remove(epochs)
        yield from self._sweep(rest, place) if may_sweep and rest else rest

    def _sweep(self, passes: Any, place: tuple[str, int]) -> Iterator[Any]:
        seconds = self._ledger.measure_seconds
        if place in self._swept:
            seconds *= _REPEAT_PATIENCE
        elif self._running.epochs:
            seconds *= _FIRST_EPOCH_PATIENCE
        if (yield from sweep(self._ledger, place, passes, seconds)):
            self._swept.add(place)


def _may_be_epochs(passes: Any, kind: Kind) -> bool:
    most = _MOST_REPEATS if kind.repeats else _MOST_INDEXED_EPOCHS if kind.indexes else _MOST_EPOCHS
    is_counted = type(passes) is range and passes.step == 1
    return is_counted and _FEWEST_EPOCHS <= passes.stop - passes.start <= most


def _length(passes: Any) -> int:
    """0 where asking might cost something, as it does for a pandas group-by."""
    kind = type(passes)
    home = getattr(sys.modules.get(kind.__module__), "__file__", None)
    is_known = kind.__module__ in ("builtins", "numpy") or kind.__name__.endswith("Loader")
    try:
        return len(passes) if is_known or (home and is_own(home)) else 0
    except (TypeError, OverflowError, NotImplementedError):
        return 0


def _count(value: Any, end: Any, is_inclusive: bool) -> Iterator[Any]:
    while value <= end if is_inclusive else value < end:
        yield value
        value = value + 1
