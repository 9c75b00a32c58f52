"""A forecast as text that reads at a glance, and progress on a terminal."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from whitebox_daemon.values.breach import word_breach
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED, Resource

_COLORS = {"fits": 32, "at_risk": 33, "over": 31}


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line on standard error that each message replaces. Silent unless that is a terminal."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")


def table_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def expected_text(resource: Resource, estimate: Estimate | None) -> str:
    return resource.spell(estimate.expected) if estimate else "-"


def _headline(name: str, verdict: str) -> str:
    word = verdict.upper().replace("_", " ")
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        word = f"\x1b[1;{_COLORS.get(verdict, 39)}m{word}\x1b[0m"
    return f"{word}  {name}"


def _row(
    label: str,
    estimate: Estimate | None,
    spell: Callable[[float], str],
    limit: float | None = None,
    least: float = 0.0,
) -> str:
    if estimate:
        figures = (
            f"{spell(estimate.expected):<10} ({spell(estimate.low)} to {spell(estimate.high)})"
        )
    else:
        figures = f"at least {spell(least)}" if least else "unknown"
    share = f"{estimate.expected / limit:.0%} of " if estimate and limit else ""
    quota = f"{share}quota {spell(limit)}" if limit else ""
    return f"  {label:<8} {figures:<36} {quota}".rstrip()


def forecast_text(name: str, forecast: Forecast) -> str:
    cost, quota, shape = forecast.cost, forecast.quota, forecast.shape
    lines = [_headline(name, forecast.verdict)]
    if shape:
        rejected = f", {shape.rejected_rows:,} rows rejected" if shape.rejected_rows else ""
        counts = f"{shape.ratings:,} ratings, {shape.users:,} users, {shape.items:,} items"
        lines.append(f"  table    {counts}{rejected}")
    if forecast.next_run_seconds:
        moment = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(forecast.next_run_seconds))
        lines.append(f"  for      the run at {moment}")
    lines += [_row(r, cost.of(r), r.spell, quota.get(r), cost.at_least(r)) for r in LIMITED]
    optional: dict[str, tuple[Estimate | None, Callable[[float], str]]] = {
        **{r: (cost.of(r), r.spell) for r in Resource if r not in LIMITED},
        "rmse": (forecast.rmse, "{:.3f}".format),
        "energy": (forecast.energy_kwh, lambda kwh: f"{kwh * 1000:.3g} Wh"),
        "price": (forecast.price, "{:.3g}".format),
    }
    lines += [_row(label, *pair) for label, pair in optional.items() if pair[0]]
    phases = [
        f"{phase.name} {', '.join(amounts)}"
        for phase in cost.phases
        if (amounts := [r.spell(each.expected) for r in LIMITED if (each := phase.of(r))])
    ]
    if phases:
        lines.append(f"  phases   {' > '.join(phases)}")
    for step in cost.steps:
        amounts = [expected_text(resource, step.of(resource)) for resource in LIMITED]
        figures = "".join(f"{amount:<10}" for amount in amounts)
        lines.append(f"  step     {figures} {step.name}  {step.text}")
    lines.append(f"  why      {forecast.reason}")
    if (breach := word_breach(forecast)).kind != "no_quota":
        lines.append(f"  breach   {breach.text}")
    if forecast.retrain_due:
        lines.append(f"  due      {forecast.retrain_due}")
    lines += [f"  remedy   {remedy.text}" for remedy in forecast.remedies]
    return "\n".join(lines)
