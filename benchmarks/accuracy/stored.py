"""Typed results in the benchmarks' cache, which a report can read without measuring anything."""

from collections.abc import Callable
from typing import Any

import msgspec

from benchmarks.cache import cache_path, cached


def store(kind: str, key: str, measure: Callable[[], Any]) -> None:
    cached(kind, key, lambda: msgspec.to_builtins(measure()))


def stored(kind: str, key: str, form: Any = Any) -> Any:
    """None where nothing has been measured."""
    if not cache_path(kind, key).exists():
        return None
    return msgspec.convert(cached(kind, key, dict), form)


def forget(kind: str, key: str) -> None:
    cache_path(kind, key).unlink(missing_ok=True)
