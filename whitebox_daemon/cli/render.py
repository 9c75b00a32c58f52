"""A forecast as text that reads at a glance, and progress on a terminal."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from whitebox_daemon.cli.terminal import columns_of
from whitebox_daemon.values.breach import host_binds, word_breach
from whitebox_daemon.values.cost import Estimate, Step
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Overlap
from whitebox_daemon.values.resources import LIMITED, MEMORY, Resource

_COLORS = {"fits": 32, "at_risk": 33, "over": 31}


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line on standard error that each message replaces. Silent unless that is a terminal."""

    def show(text: str) -> None:
        if columns := columns_of(sys.stderr):
            print(f"\r\x1b[K{text[: columns - 1]}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """The first row has the headings. A last column without one holds notes, which may wrap.

    On a terminal that is too narrow for the rest, each row becomes a block with a line a cell.
    """
    headings, columns = rows[0], columns_of(sys.stdout)
    headed = _aligned([row if headings[-1] else row[:-1] for row in rows])
    if columns is None or max(map(len, headed)) <= columns:
        return "\n".join(_aligned(rows))
    blocks = ([pair for pair in zip(headings, row, strict=True) if pair[1]] for row in rows[1:])
    return "\n\n".join("\n".join(_aligned(block)) for block in blocks)


def moment_text(timestamp_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(timestamp_seconds))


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
    whose: str = "quota",
) -> str:
    if estimate:
        figures = (
            f"{spell(estimate.expected):<10} ({spell(estimate.low)} to {spell(estimate.high)})"
        )
    else:
        figures = f"at least {spell(least)}" if least else "unknown"
    share = f"{estimate.expected / limit:.0%} of " if estimate and limit else ""
    quota = f"{share}{whose} {spell(limit)}" if limit else ""
    return f"  {label:<8} {figures:<36} {quota}".rstrip()


def _limited_row(forecast: Forecast, resource: Resource) -> str:
    cost, limit = forecast.cost, forecast.limits.get(resource)
    whose = "host" if host_binds(forecast, resource) else "quota"
    return _row(resource, cost.of(resource), resource.spell, limit, cost.at_least(resource), whose)


def _step_rows(steps: Sequence[Step]) -> list[str]:
    headings = [*(resource.traits.label for resource in LIMITED), "line", "statement"]
    rows = [[*(expected_text(r, s.of(r)) for r in LIMITED), s.name, s.text] for s in steps]
    header, *lines = _aligned([headings, *rows])
    return [f"  steps    {header}", *(f"  step     {line}" for line in lines)] if steps else []


def _overlap_row(overlap: Overlap, host_bytes: int | None) -> str:
    others, most = ", ".join(overlap.others), MEMORY.spell(overlap.memory.high)
    host = f", of {MEMORY.spell(host_bytes)}" if host_bytes else ""
    when = moment_text(overlap.start_seconds)
    return f"  overlap  with {others} on {when}: up to {most} together{host}"


def forecast_text(name: str, forecast: Forecast, assumed: str | None = None) -> str:
    cost, shape = forecast.cost, forecast.shape
    lines = [_headline(name, forecast.verdict)]
    if shape:
        rejected = f", {shape.rejected_rows:,} rows rejected" if shape.rejected_rows else ""
        counts = f"{shape.ratings:,} ratings, {shape.users:,} users, {shape.items:,} items"
        lines.append(f"  table    {counts}{rejected}")
    if assumed:
        lines.append(f"  assumes  {assumed}")
    if forecast.next_run_seconds:
        lines.append(f"  for      the run at {moment_text(forecast.next_run_seconds)}")
    lines += [_limited_row(forecast, resource) for resource in LIMITED]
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
    lines += _step_rows(cost.steps)
    if forecast.overlap:
        lines.append(_overlap_row(forecast.overlap, forecast.host_memory_bytes))
    lines.append(f"  why      {forecast.reason}")
    if (breach := word_breach(forecast)).kind != "no_quota":
        lines.append(f"  breach   {breach.text}")
    if forecast.retrain_due:
        lines.append(f"  due      {forecast.retrain_due}")
    lines += [f"  remedy   {remedy.text}" for remedy in forecast.remedies]
    return "\n".join(lines)
