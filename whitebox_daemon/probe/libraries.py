"""Where the recommender libraries spend their time, and how each such call is cut."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable
from itertools import cycle, islice
from numbers import Real
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import similarities
from .calls import cut_epochs, cut_rows, spread, thinned
from .ledger import Ledger

if TYPE_CHECKING:
    Patch = Callable[[Ledger, ModuleType], None]

_EPOCH_DOUBT = 0.1
_WARP_DOUBT = 0.3
"""WARP samples until it finds a badly ranked item, which takes longer as the model learns."""
_LARGEST_THINNED = 2000
"""Rows in a call that is thinned among its like. A larger one is cut by itself."""


def _replace(owner: Any, name: str, make: Callable[..., Any]) -> None:
    """`make` gets the real method, and then the call's arguments."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return make(real, *arguments, **keywords)

    setattr(owner, name, method)


def _epochs_by_attribute(attribute: str, *names: str, forgets: bool = False) -> Patch:
    """With `forgets`, a fit makes its arrays anew, so the last one's are dropped first."""

    def patch(ledger: Ledger, module: ModuleType) -> None:
        def fit(real: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
            epochs, before = getattr(model, attribute), set(vars(model))

            def fit_for(count: int) -> Any:
                for name in set(vars(model)) - before if forgets else ():
                    delattr(model, name)
                setattr(model, attribute, count)
                try:
                    return real(model, *arguments, **keywords)
                finally:
                    setattr(model, attribute, epochs)

            # implicit reports the last epoch's loss, so needs one.
            fewest = int(bool(getattr(model, "calculate_training_loss", False)))
            return cut_epochs(ledger, fit_for, epochs, _EPOCH_DOUBT, fewest)

        for name in names:
            _replace(getattr(module, name), "fit", fit)

    return patch


def _surprise_scoring(ledger: Ledger, module: ModuleType) -> None:
    base, prediction = module.AlgoBase, module.Prediction
    plain_predict = base.predict

    def imitate(
        last: Any, model: Any, uid: Any, iid: Any, r_ui: Any = None, *_: Any, **__: Any
    ) -> Any:
        return prediction(uid, iid, r_ui, last.est * 1.0, dict(last.details))

    def test(real: Any, model: Any, testset: Any, verbose: bool = False) -> Any:
        def predict_all(rows: Any) -> Any:
            return [plain_predict(model, *row, verbose=verbose) for row in rows]

        def fill(part: Any, count: int) -> Any:
            """With the errors of the real answers, since the job may check its RMSE."""
            answers = zip(islice(testset, count), cycle(part))
            if not isinstance(part[0].r_ui, Real):
                return [imitate(last, model, *row) for row, last in answers]
            return [
                prediction(*row, row[2] + last.est - last.r_ui, dict(last.details))
                for row, last in answers
            ]

        if type(model).predict is not base.predict or not isinstance(testset, list):
            return real(model, testset, verbose)
        return cut_rows(
            ledger,
            len(testset),
            lambda count: predict_all([testset[row] for row in spread(len(testset), count)]),
            fill,
            lambda: predict_all(testset),
        )

    _replace(base, "test", test)
    base.predict = thinned(ledger, plain_predict, lambda model, *_, **__: id(model), imitate)


def _copied(last: Any, *_: Any, **__: Any) -> Any:
    return tuple(each.copy() for each in last) if isinstance(last, tuple) else last.copy()


def _size(value: Any) -> Hashable:
    """What of an argument decides the cost of a call, and the size of its answer."""
    return getattr(value, "shape", None) or (len(value) if hasattr(value, "__len__") else None)


def _implicit_scoring(ledger: Ledger, module: ModuleType) -> None:
    numpy, base = sys.modules["numpy"], module.MatrixFactorizationBase

    def rows_of(real: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
        def run(count: int) -> Any:
            rows = spread(len(ids), count)

            def part(value: Any) -> Any:
                return value[rows] if hasattr(value, "tocsr") else value

            rest = {name: part(value) for name, value in keywords.items()}
            return real(model, numpy.asarray(ids)[rows], *map(part, arguments[1:]), **rest)

        def fill(part: Any, count: int) -> Any:
            return tuple(each[numpy.arange(count) % len(each)] for each in part)

        ids = arguments[0] if arguments and hasattr(arguments[0], "__len__") else ()
        return cut_rows(ledger, len(ids), run, fill, lambda: real(model, *arguments, **keywords))

    def sort_of(model: Any, *arguments: Any, **keywords: Any) -> Hashable:
        if not arguments or (
            hasattr(arguments[0], "__len__") and len(arguments[0]) >= _LARGEST_THINNED
        ):
            return None
        settings = [*arguments[1:], *keywords.values()]
        return (
            id(model),
            _size(arguments[0]),
            *(v if type(v) in (int, bool) else _size(v) for v in settings),
        )

    for name in ("recommend", "similar_items", "similar_users"):
        _replace(base, name, rows_of)
        setattr(base, name, thinned(ledger, getattr(base, name), sort_of, _copied))


def _lightfm(ledger: Ledger, module: ModuleType) -> None:
    numpy, base = sys.modules["numpy"], module.LightFM

    def fit_partial(real: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
        if "epochs" not in keywords:
            return real(model, *arguments, **keywords)
        return cut_epochs(
            ledger,
            lambda count: real(model, *arguments, **{**keywords, "epochs": count}),
            keywords["epochs"],
            _WARP_DOUBT if model.loss.startswith("warp") else _EPOCH_DOUBT,
        )

    def predict_rank(
        real: Any, model: Any, test_interactions: Any, *rest: Any, **keywords: Any
    ) -> Any:
        test = test_interactions.tocsr()
        lengths = numpy.diff(test.indptr)
        users = numpy.flatnonzero(lengths)

        def run(count: int) -> Any:
            is_taken = numpy.zeros(len(lengths), bool)
            is_taken[users[spread(len(users), count)]] = True
            entries, ends = numpy.repeat(is_taken, lengths), numpy.cumsum(lengths * is_taken)
            starts = numpy.append(0, ends).astype(test.indptr.dtype)
            part = type(test)((test.data[entries], test.indices[entries], starts), shape=test.shape)
            return real(model, part, *rest, **keywords)

        def fill(part: Any, count: int) -> Any:
            if count < len(users):
                return part
            ranks = numpy.resize(part.data, len(test.data))
            return type(part)((ranks, test.indices, test.indptr), shape=test.shape)

        return cut_rows(ledger, len(users), run, fill, lambda: real(model, test, *rest, **keywords))

    def sort_of(model: Any, *arguments: Any, **keywords: Any) -> Hashable:
        return id(model), *map(_size, (*arguments, *keywords.values()))

    _replace(base, "fit_partial", fit_partial)
    _replace(base, "predict_rank", predict_rank)
    base.predict = thinned(ledger, base.predict, sort_of, _copied)


_SURPRISE = "surprise.prediction_algorithms"
PATCHES: dict[str, Patch] = {
    "surprise.similarities": similarities.patch,
    f"{_SURPRISE}.algo_base": _surprise_scoring,
    f"{_SURPRISE}.matrix_factorization": _epochs_by_attribute(
        "n_epochs", "SVD", "SVDpp", "NMF", forgets=True
    ),
    f"{_SURPRISE}.co_clustering": _epochs_by_attribute("n_epochs", "CoClustering", forgets=True),
    "implicit.cpu.matrix_factorization_base": _implicit_scoring,
    "implicit.cpu.als": _epochs_by_attribute("iterations", "AlternatingLeastSquares"),
    "implicit.cpu.bpr": _epochs_by_attribute("iterations", "BayesianPersonalizedRanking"),
    "implicit.cpu.lmf": _epochs_by_attribute("iterations", "LogisticMatrixFactorization"),
    "lightfm.lightfm": _lightfm,
}
"""By the module after whose import each is applied."""
