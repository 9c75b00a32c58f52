"""From a sample's file to a Surprise trainset, by pandas or by Surprise's own reader."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ...meter import Meter, now, resident_bytes, since
from ...reading import read_sample
from ..base import Operation
from .walks import BY_USER

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

_LIST_AND_ID_BYTES = 64 + 32 + 32
"""For each user and item: its list's header, the list's spare slots, and its inner id."""
_SLOT_BYTES = 4
"""A slot in a dictionary's hash table."""
_ENTRY_BYTES = 24
"""A dictionary's entry: the hash, and pointers to the key and the value."""


class Loaded(NamedTuple):
    """A retrain's script holds on to these, so a trial does too."""

    dataset: Any
    trainset: Any
    read: Any = None


def operations(shape: Shape) -> list[Operation]:
    text = f"loading {shape.ratings:,} ratings"
    return [
        Operation("read", shape.ratings, text, "load", drifts=False, times_a_trial=1),
        Operation("index", shape.ratings, text, "load", times_a_trial=1, walks=BY_USER),
        Operation("release", shape.ratings, text, "load", times_a_trial=1, walks=BY_USER),
    ]


def _dictionary_bytes(entries: int) -> int:
    """CPython doubles the table when it is two thirds full."""
    slots = 1 << (entries * 3 // 2).bit_length()
    return _SLOT_BYTES * slots + _ENTRY_BYTES * (slots * 2 // 3)


def entity_bytes(shape: Shape) -> float:
    sides = (shape.users, shape.items)
    return sum(2 * _dictionary_bytes(side) + _LIST_AND_ID_BYTES * side for side in sides)


def dataset_of(frame: Any) -> Any:
    import surprise

    ratings = frame.iloc[:, 2]
    reader = surprise.Reader(rating_scale=(ratings.min(), ratings.max()))
    return surprise.Dataset.load_from_df(frame, reader)


def load(job: Any, meter: Meter) -> Loaded:
    import surprise

    if job.loader == "surprise" and job.path.endswith(".parquet"):
        raise ValueError("Surprise's own reader can't read Parquet; use the loader pandas")
    ratings = job.shape.ratings
    if job.loader == "pandas":
        read = read_sample(job, meter)
        baseline, start = resident_bytes() - read.kept_bytes, now()
        dataset = dataset_of(read.frame)
        meter.record("read", ratings, read.span.plus(since(start)))
    else:
        read, baseline = None, resident_bytes()
        with meter.measuring("read", ratings):
            reader = surprise.Reader(sep=",", skip_lines=1, rating_scale=(0, 5))
            dataset = surprise.Dataset.load_from_file(job.path, reader)
    with meter.measuring("index", ratings):
        trainset = dataset.build_full_trainset()
    kept_bytes = resident_bytes() - baseline - entity_bytes(job.shape)
    meter.record("loaded", ratings, kept_bytes=float(kept_bytes))
    return Loaded(dataset, trainset, read)
