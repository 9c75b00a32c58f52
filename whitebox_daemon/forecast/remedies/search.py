"""What would make a retrain fit, best first: each with what it saves, gives up and lasts."""

from dataclasses import replace

from whitebox_daemon.extras.rmse.losses import scale_of_rmse
from whitebox_daemon.forecast.correction.kills import BarringKill
from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.future_shape import ShapeRange
from whitebox_daemon.forecast.remedies.data import less_data
from whitebox_daemon.forecast.remedies.lasting import lasting
from whitebox_daemon.forecast.remedies.limits import higher_limits
from whitebox_daemon.forecast.remedies.settings import other_settings
from whitebox_daemon.forecast.remedies.situation import Option, Situation
from whitebox_daemon.forecast.remedies.step import breaking_step, reworked_steps
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import LIMITED, MEMORY, TIME, Amounts
from whitebox_daemon.values.subsets import Subsets

_NOTICEABLE_SAVING = 0.02
"""A smaller share is mentioned only for a resource that is short."""
_SHORT_LIVED_LOSS = 0.1
"""A remedy that ends within the horizon is ranked as if it lost this share of the data besides."""
_RMSE_LOSS = 5.0
"""An RMSE that is 1% worse is ranked with losing this many percent of the data besides."""


def _savings(case: Situation, after: Cost) -> Amounts:
    saved = {}
    for resource, before in case.cost.limited.items():
        is_short = before.high > case.workload.limits.get(resource, before.high)
        least = 0 if is_short else _NOTICEABLE_SAVING * before.expected
        if (then := after.of(resource)) and before.expected - then.expected > least:
            saved[resource] = before.expected - then.expected
    return saved


def _spelt(amounts: Amounts) -> str:
    return " and ".join(r.spell(amounts[r]) for r in reversed(LIMITED) if r in amounts)


def _with_cost(case: Situation, option: Option, step: str | None) -> Remedy:
    remedy = replace(option.remedy, step=step)
    if not option.needs:
        return remedy
    highs = {r: each.high for r, each in option.cost_on(case.target.high).limited.items()}
    saved = _savings(case, option.cost_on(case.target.expected))
    text = f"{remedy.text}: at most {_spelt(highs)}."
    if saved:
        text += f" That saves {_spelt(saved)}{f', and mends {step}' if step else ''}."
    return replace(
        remedy,
        text=text,
        saved_seconds=round(saved[TIME], 4) if TIME in saved else None,
        saved_bytes=round(saved[MEMORY]) if MEMORY in saved else None,
    )


def _ranked(case: Situation, option: Option, step: str | None) -> tuple[float, Remedy]:
    remedy, lasts, loss = _with_cost(case, option, step), lasting(case, option), option.loss
    sentences = [remedy.text, f"It gives up {option.gives_up}."]
    if (change := remedy.rmse_change) is not None:
        sentences.append(f"On a sample, RMSE changed by {change:+.3f}.")
        loss += _RMSE_LOSS * max(change, 0) / scale_of_rmse(case.model.evidence)
    if remedy.kind == "untried":
        sentences.append("Its time needs trials of its own.")
    if lasts.ends and lasts.seconds is not None and lasts.seconds < case.workload.horizon_seconds:
        loss += _SHORT_LIVED_LOSS
    text = " ".join([*sentences, lasts.sentence])
    return loss, replace(remedy, text=text, lasts_seconds=lasts.seconds, lasts_growth=lasts.growth)


def find_remedies(
    model: CorrectedModel,
    target: ShapeRange,
    cost: Cost,
    kill: BarringKill | None,
    subsets: Subsets | None,
    now: float,
) -> tuple[Remedy, ...]:
    """`cost` is that of the retrain on `target`."""
    case, limits = Situation(model, target, cost, subsets, now), model.workload.limits
    options = list(higher_limits(case, kill))
    if judge(cost, limits) != "fits":
        options += *other_settings(case), *less_data(case), *reworked_steps(case)
    step = breaking_step(cost, limits)
    ranked = [_ranked(case, option, step.name if step else None) for option in options]
    ranked.sort(key=lambda pair: (pair[1].kind == "untried", pair[0]))
    return tuple(remedy for _, remedy in ranked)
