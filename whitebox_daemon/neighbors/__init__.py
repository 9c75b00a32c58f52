"""Neighbour graphs, with recommenders and an evaluation built on them. Needs the `topn` extra."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whitebox_daemon.neighbors.graph import item_graph
    from whitebox_daemon.neighbors.item_knn import ItemKNN
    from whitebox_daemon.neighbors.slim import SLIM

__all__ = ["SLIM", "ItemKNN", "item_graph"]
_MODULES = {"item_graph": "graph", "ItemKNN": "item_knn", "SLIM": "slim"}


def __getattr__(name: str) -> Any:
    """Import numba only on first use, so that the base install can import the package."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
