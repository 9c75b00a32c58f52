"""What every algorithm tells Whitebox: its options, its operations, and how to load and train."""

from __future__ import annotations

import importlib
import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, NamedTuple

from ..meter import Meter

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

Params = Mapping[str, Any]

LARGEST_INDEX = 2**31 - 1
"""The largest index that a library with signed 32-bit indices can hold."""
_LARGEST_PARAMETER = 1e15
"""No real setting is this large. The limit also rules out infinity and NaN."""
_BEYOND_ONE_FIT = frozenset(
    "n_jobs jobs workers n_workers num_workers processes pre_dispatch joblib_verbose "  # noqa: SIM905
    "cv n_splits n_iter param_grid param_distributions measures refit "
    "device gpu cuda use_gpu user_features item_features sample_weight".split()
)
"""Parameters of searches, parallel jobs, GPUs and side features, which no formula covers."""
BY_COMMAND = "give your training script as command: instead"


class Operation(NamedTuple):
    """`units` of one kind of work. Measures of the same `name` give the cost of a unit."""

    name: str
    units: float
    text: str
    """Names the work in a sentence: "comparing 1,000 pairs"."""
    phase: str = "fit"
    drifts: bool = True
    """A unit takes longer as the loaded data outgrows the processor's caches."""
    times_a_trial: int = 0
    """A trial must do this work for its whole sample this often, which limits the sample."""
    walks: tuple[str, ...] = ()
    """Measures that show, beside `cached_walk`, how much of it is waiting for memory."""
    reads_at_random: bool = False
    """For compiled code, whose drift then comes from the algorithm's `random_reads`.

    With neither, the drift comes from comparing trials of two sizes, which is far noisier.
    """
    doubt: float = 0.0
    """For work that slices can only project: the standard deviation of its time's logarithm."""


class Allocation(NamedTuple):
    size_bytes: float
    text: str


class Option(NamedTuple):
    default: Any
    accepts: Callable[[Any], bool]
    kind: str


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, (int, float))
        and not isinstance(value, bool)
        and abs(value) < _LARGEST_PARAMETER
    )


def count(default: int | None, least: int = 1) -> Option:
    def accepts(value: Any) -> bool:
        return _is_number(value) and isinstance(value, int) and value >= least

    return Option(default, accepts, f"a whole number from {least}")


def number(default: float | None) -> Option:
    return Option(default, _is_number, "a number")


def flag(default: bool) -> Option:
    return Option(default, lambda value: isinstance(value, bool), "true or false")


def choice(*names: str) -> Option:
    """The first is the default."""
    return Option(names[0], lambda value: value in names, "one of " + ", ".join(names))


def unknown_name(what: str, name: str, known: Iterable[str]) -> ValueError:
    import difflib

    names = {each.lower(): each for each in known}
    unqualified = [each for each in names if each.endswith(f".{name.lower()}")]
    close = unqualified or difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {names[close[0]]}?" if close else f"known: {', '.join(names.values())}"
    return ValueError(f"unknown {what} {name!r}; {hint if names else 'it takes none'}")


def flatten(params: Params) -> dict[str, Any]:
    """Nested parameters under dotted names."""
    flat = {}
    for name, value in params.items():
        if isinstance(value, Mapping):
            flat.update({f"{name}.{inner}": each for inner, each in flatten(value).items()})
        else:
            flat[str(name)] = value
    return flat


def changed(params: Params, changes: Params) -> dict[str, Any]:
    """A copy of `params` with `changes`, whose names may be dotted."""
    result: dict[str, Any] = {}
    for dotted, value in {**flatten(params), **flatten(changes)}.items():
        *parents, name = dotted.split(".")
        level = result
        for parent in parents:
            if not isinstance(level.get(parent), dict):
                level[parent] = {}
            level = level[parent]
        level[name] = value
    return result


class Algorithm(ABC):
    """The first half is arithmetic for the daemon. The second half runs in the worker."""

    name: str
    options: Mapping[str, Option]
    """By dotted name."""
    distributions: tuple[str, ...]
    """The installed packages whose versions make stored trials stale when they change."""
    library: str
    """The module that a retrain's script imports."""
    sliced_versions: tuple[str, ...] | None = None
    """The library's versions that slices are written for. None for our own code."""
    loaders: tuple[str, ...] = ("pandas",)
    predicts_ratings = False
    """It has an RMSE, and implements `predict`. Other algorithms only rank items."""
    repeats: tuple[str, ...] = ()
    """Options that only repeat the same work, as epochs do."""
    sizes: tuple[str, ...] = ()
    """Options that change how much work each step is, as factors do."""
    free: tuple[str, ...] = ()
    """Options that don't change the cost."""

    def settings(self, params: Params) -> dict[str, Any]:
        """Every option's value, by dotted name."""
        return {**{name: each.default for name, each in self.options.items()}, **flatten(params)}

    def check(self, params: Params) -> None:
        for name, value in flatten(params).items():
            option = self.options.get(name)
            if option is None and _BEYOND_ONE_FIT.intersection(name.split(".")):
                raise ValueError(
                    f"{self.name} parameter {name} changes the cost in ways that the table doesn't "
                    f"show; {BY_COMMAND}"
                )
            if option is None:
                raise unknown_name(f"{self.name} parameter", name, self.options)
            if not (option.accepts(value) or (value is None and option.default is None)):
                search = f"; for a search, {BY_COMMAND}" if isinstance(value, list) else ""
                raise ValueError(
                    f"{self.name} parameter {name} is {value!r}, not {option.kind}{search}"
                )

    def limit_passed(self, params: Params, shape: Shape) -> str | None:
        """A sentence naming a limit of the library itself, if the table exceeds one."""
        return None

    def levers(self, params: Params) -> dict[str, int]:
        """The whole-number options that cost less when turned down, with their present values."""
        settings = self.settings(params)
        return {name: settings[name] for name in self.repeats + self.sizes}

    def alternatives(self, params: Params) -> list[dict[str, Any]]:
        """Other changes, by dotted name, that might cost less."""
        return []

    def distance(self, measured: Params, wanted: Params) -> float | None:
        """The log of the ratio between the two sizes, or None if unit costs don't carry over."""
        before, after = self.settings(measured), self.settings(wanted)
        different = {name for name in before if before[name] != after[name]}
        if different - {*self.repeats, *self.sizes, *self.free}:
            return None
        return sum(abs(math.log(after[name] / before[name])) for name in self.sizes)

    def sampled_side(self, params: Params) -> str:
        """`users` or `items`. A sample keeps the whole other side, so its arrays are full size."""
        return "users"

    @abstractmethod
    def operations(self, params: Params, shape: Shape) -> list[Operation]:
        """The work of loading and of one fit. Start-up is added for all alike, and
        `release`, the freeing of the loaded data, unless it is listed.
        """

    def random_reads(self, params: Params, shape: Shape) -> list[tuple[float, float]]:
        """What a unit of work waits for: numbers of reads, each with the bytes that they span."""
        return []

    def entity_bytes(self, shape: Shape) -> float:
        """The part of the loaded data that follows users and items rather than ratings."""
        return 0.0

    @abstractmethod
    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        """What `fit` holds at its peak, on top of the loaded data."""

    def allocated_bytes(self, params: Params, shape: Shape) -> float:
        return sum(each.size_bytes for each in self.allocations(params, shape))

    def held_bytes(self, params: Params, shape: Shape) -> float:
        """What `fit` asks for, even where it reuses room that loading has left."""
        return sum(max(each.size_bytes, 0) for each in self.allocations(params, shape))

    def model_bytes(self, params: Params, shape: Shape) -> float:
        """The fitted model, which a script that fits again may still hold."""
        return self.allocated_bytes(params, shape)

    def slice_bytes(self, params: Params, sample: Shape) -> float:
        """The least that `time_slices` needs on top of the loaded sample."""
        return self.allocated_bytes(params, sample)

    @abstractmethod
    def import_libraries(self, loader: str) -> None:
        """Import what a retrain's script imports before it reads the table."""

    def refusal(self, params: Params) -> str | None:
        """Why the retrain can't be forecast on this host, once the libraries are imported."""
        return None

    def knows_version(self) -> bool:
        version = getattr(importlib.import_module(self.library), "__version__", "")
        known = self.sliced_versions
        return known is None or any(f"{version}.".startswith(f"{each}.") for each in known)

    @abstractmethod
    def prepare(self, frame: Any) -> Any:
        """What `fit` takes, from a frame of user, item and rating."""

    @abstractmethod
    def load(self, job: Any, meter: Meter) -> Any:
        """Load as a retrain does, recording each operation of the phase `load`, then `loaded`.

        `loaded` has the ratings as its units, and as `kept_bytes` the memory that follows them.
        """

    @abstractmethod
    def fit(self, params: Params, data: Any) -> Any: ...

    def predict(self, model: Any, user: Any, item: Any) -> float:
        """The rating that the result of `fit` predicts."""
        raise NotImplementedError(f"{self.name} predicts no ratings")

    @abstractmethod
    def time_slices(self, job: Any, data: Any, meter: Meter) -> None:
        """Record each operation of the phase `fit`, in about `job.options["seconds"]`.

        Record each several times where you can: the spread widens the interval. Record `fitted`
        at a moment when the process's peak is the one that a whole fit of the sample would have.
        Record `suspect` to ask for `vet` on a sample of the other side.
        """

    def time_stalls(self, data: Any, meter: Meter) -> None:  # noqa: B027
        """Record the operations' `walks`, and `cached_walk` beside them."""

    def vet(self, job: Any, data: Any) -> None:  # noqa: B027
        """Raise the trainer's own error if these ratings would make it fail."""
