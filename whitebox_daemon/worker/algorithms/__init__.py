"""The registry of built-in algorithms.

A family is a module whose `ALGORITHMS` has one library's algorithms by class name. Each is imported
on first use, since whatever the worker imports counts in a trial's time and memory.
"""

from __future__ import annotations

from typing import Any, Mapping

from .base import Algorithm, unknown_name


def _surprise() -> Mapping[str, Algorithm]:
    from .surprise import ALGORITHMS

    return ALGORITHMS


def _implicit() -> Mapping[str, Algorithm]:
    from .implicit import ALGORITHMS

    return ALGORITHMS


def _lightfm() -> Mapping[str, Algorithm]:
    from .lightfm import ALGORITHMS

    return ALGORITHMS


def _topn() -> Mapping[str, Algorithm]:
    from .topn import ALGORITHMS

    return ALGORITHMS


FAMILIES = {
    "surprise": _surprise,
    "implicit": _implicit,
    "lightfm": _lightfm,
    "topn": _topn,
}
"""By what comes before the dot in an algorithm's name, such as `surprise.SVD`."""


def every() -> list[Algorithm]:
    return [algorithm for family in FAMILIES.values() for algorithm in family().values()]


def find(name: str) -> Algorithm:
    family, _, class_name = name.partition(".")
    if family in FAMILIES and (algorithm := FAMILIES[family]().get(class_name)):
        return algorithm
    raise unknown_name("algorithm", name, [each.name for each in every()])


def check(name: str, params: Mapping[str, Any], loader: str = "pandas") -> None:
    from whitebox_daemon.values.errors import WhiteboxError

    try:
        algorithm = find(name)
        if loader not in algorithm.loaders:
            raise ValueError(f"{name} can't use the loader {loader!r}; use {algorithm.loaders[0]}")
        algorithm.check(params)
    except ValueError as error:
        raise WhiteboxError(str(error)) from error
