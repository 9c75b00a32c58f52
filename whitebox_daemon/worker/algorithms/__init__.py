"""The registry of built-in algorithms.

A family is a module whose `ALGORITHMS` has one library's algorithms by class name. Each is imported
on first use, since whatever the worker imports counts in a trial's time and memory.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any, Mapping

from .base import Algorithm, unknown_name

FAMILIES = ("surprise", "implicit", "lightfm", "topn")
"""Each is a module here, and what comes before the dot in a name such as `surprise.SVD`."""


def of_family(family: str) -> Mapping[str, Algorithm]:
    found: Mapping[str, Algorithm] = import_module(f".{family}", __name__).ALGORITHMS
    return found


def every() -> list[Algorithm]:
    return [algorithm for family in FAMILIES for algorithm in of_family(family).values()]


def find(name: str) -> Algorithm:
    family, _, class_name = name.partition(".")
    if family in FAMILIES and (algorithm := of_family(family).get(class_name)):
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
