"""The paper's claims, each held against what was measured here."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.plan import CURVES
from benchmarks.accuracy.results import Result, curve_series, result_of, scores, series_of
from benchmarks.printing import table

ACCURATE = 0.1
"""The paper gives no figure for "highly accurate", so this is its own accuracy threshold."""

Claim = tuple[str, str, bool]


def _about_models(results: Mapping[str, Sequence[Result]]) -> Iterator[Claim]:
    lr, literature, gbm = (scores(results[name]) for name in ("paper-lr", "literature", "GBM"))
    low = sum(each.time_error < 0 for each in results["paper-lr"])
    yield (
        f"Samples of up to 40% predict time accurately (to {ACCURATE:.0%})",
        f"median error {lr.time_median:.0%}; too low in {low} of {lr.cells} cells",
        lr.time_median <= ACCURATE,
    )
    yield "They predict memory too", f"median {lr.memory_median:.1%}", lr.memory_median <= ACCURATE
    for claim, ours, theirs in (
        ("Its equations beat the literature's", lr.time_median, literature.time_median),
        ("They beat gradient boosting on time", lr.time_median, gbm.time_median),
        ("They beat it on memory", lr.memory_median, gbm.memory_median),
    ):
        yield claim, f"median error {ours:.1%} against {theirs:.1%}", ours < theirs
    share = f"{lr.cost_share:.0%} of it in the median cell"
    yield "The samples cost much less than the retrain (under half)", share, lr.cost_share < 0.5


def _about_series(cells: Sequence[Cell]) -> Iterator[Claim]:
    every = [series for cell in cells if (series := series_of(cell))]
    slowest = max(series.bayes_seconds for series in every)
    yield (
        "The Bayesian model is slow, at 13 s a line",
        f"computed directly, a whole forecast of six lines takes at most {slowest * 1000:.0f} ms",
        slowest > 1,
    )
    shapes = {series.table.shape for series in every}
    excess = [each.user_degree_squares * each.users / each.ratings**2 for each in shapes]
    yield (
        "Ratings are spread evenly over users",
        f"users' squared degrees sum to {min(excess):.1f} to {max(excess):.1f} times that",
        statistics.median(excess) < 1 + ACCURATE,
    )


def _about_sampling() -> Iterator[Claim]:
    others = {
        "Sampling users and items beats sampling ratings": lambda c: series_of(c, "by-rating"),
        "Samples above 40% add little (70% doesn't halve the error)": curve_series,
    }
    for (claim, other_of), gain in zip(others.items(), (1, 2), strict=True):
        pairs = [
            (own, result_of(cell, "paper-lr", other))
            for cell in CURVES
            if (other := other_of(cell)) and (own := result_of(cell, "paper-lr"))
        ]
        if pairs := [pair for pair in pairs if all(each.time for each in pair)]:
            ours, theirs = (scores(side).time_median for side in zip(*pairs, strict=True))
            measured = f"median time error {ours:.0%} against {theirs:.0%}, on {len(pairs)} cells"
            yield claim, measured, ours < gain * theirs


def claims_table(results: Mapping[str, Sequence[Result]]) -> str:
    cells = [each.cell for each in results["paper-lr"]]
    claims = [*_about_models(results), *_about_series(cells), *_about_sampling()]
    rows = [(claim, measured, "yes" if holds else "no") for claim, measured, holds in claims]
    return table(["The paper's claim", "Here", "Holds"], rows)
