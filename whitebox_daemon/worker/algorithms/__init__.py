"""The built-in algorithms. `surprise.SVD` is `ALGORITHMS["SVD"]` of the module `surprise`."""

from __future__ import annotations

import importlib
from typing import Any, Mapping

from .base import Algorithm, unknown_name

LIBRARIES = ("surprise", "implicit", "lightfm", "topn")


def of_library(library: str) -> Mapping[str, Algorithm]:
    module = importlib.import_module(f"{__name__}.{library}")
    algorithms: Mapping[str, Algorithm] = module.ALGORITHMS
    return algorithms


def find(name: str) -> Algorithm:
    library, _, class_name = name.partition(".")
    if library in LIBRARIES and class_name in of_library(library):
        return of_library(library)[class_name]
    known = [f"{library}.{each}" for library in LIBRARIES for each in of_library(library)]
    raise unknown_name("algorithm", name, known)


def check(name: str, params: Mapping[str, Any], loader: str = "pandas") -> None:
    from whitebox_daemon.values.errors import WhiteboxError

    try:
        algorithm = find(name)
        if loader not in algorithm.loaders:
            raise ValueError(f"{name} can't use the loader {loader!r}; use {algorithm.loaders[0]}")
        algorithm.check(params)
    except ValueError as error:
        raise WhiteboxError(str(error)) from error
