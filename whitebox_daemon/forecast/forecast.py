"""One workload's whole forecast: the one entry for every command and for the daemon."""

from dataclasses import replace

from whitebox_daemon.extras import EXTRAS
from whitebox_daemon.forecast.correction.kills import barring_kill
from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.ahead import look_ahead
from whitebox_daemon.forecast.growth.future_shape import ShapeRange, changes, fit_growth
from whitebox_daemon.forecast.growth.scaling import scaled, with_any_newcomers
from whitebox_daemon.forecast.host.placement import placed
from whitebox_daemon.forecast.reason import account_of, kill_sentence
from whitebox_daemon.forecast.remedies.search import find_remedies
from whitebox_daemon.forecast.retrain_due import since_last_retrain
from whitebox_daemon.forecast.schedule import coming_run
from whitebox_daemon.forecast.verdict import Case, decide
from whitebox_daemon.values.forecast import CurvePoint, Forecast, Inputs
from whitebox_daemon.values.subsets import Subsets

_CURVE_STEPS = 6
"""Segments of the plotted curve of cost by ratings."""


def assess(
    model: CorrectedModel,
    target: ShapeRange,
    now: float,
    exported: bool,
    subsets: Subsets | None = None,
) -> Forecast:
    """The cost, verdict and remedies of one retrain, on the table as `target` has it."""
    workload, shape = model.workload, target.expected
    cost = model.in_full(target)
    kill = barring_kill(workload, shape, model.own_runs)
    account = account_of(model, shape, cost, exported)
    killed = kill_sentence(model, kill) if kill else None
    quota, host = workload.quota, workload.host
    verdict, reason, cause = decide(Case(cost, quota, account, kill=killed, host=host))
    result = Forecast(
        now, workload.definition, shape, cost, quota, verdict, reason, host=host, cause=cause
    )
    if verdict in ("at_risk", "over"):
        result = replace(result, remedies=find_remedies(model, target, cost, kill, subsets, now))
    for extra in EXTRAS:
        result = extra.add_to(result, Inputs(workload, shape, model.evidence))
    return result


def _size_curve(model: CorrectedModel) -> tuple[CurvePoint, ...]:
    trials = model.evidence.trials if model.evidence else ()
    if not trials or not model.shape.ratings:
        return ()
    least = min(max(min(trial.shape.ratings for trial in trials), 1) / model.shape.ratings, 0.5)
    factors = [least + (1 - least) * (step / _CURVE_STEPS) ** 2 for step in range(_CURVE_STEPS + 1)]
    sizes = (shapes.expected for shapes in scaled(model.history, factors))
    return tuple(CurvePoint(size.ratings, model.cost(size).limited) for size in sizes)


def corrected_model(inputs: Inputs, counted_seconds: float) -> CorrectedModel:
    history = changes(inputs.shapes, inputs.shape, counted_seconds)
    workload = placed(inputs.workload, inputs.real_runs)
    return CorrectedModel(workload, history, inputs.evidence, inputs.real_runs)


def forecast_since_count(
    inputs: Inputs, now: float, *, counted_seconds: float, size_factor: float | None
) -> Forecast:
    """For a live database that has grown by `size_factor` or, if that is unknown, as it does."""
    shape, model = inputs.shape, corrected_model(inputs, counted_seconds)
    target = ShapeRange.exactly(shape)
    if size_factor and shape.ratings:
        target = with_any_newcomers(scaled(model.history, [size_factor])[0], shape)
    elif growth := fit_growth(model.history, counted_seconds):
        target = growth.at(now)
    result = assess(model, target, now, exported=True, subsets=inputs.subsets)
    added = target.expected.ratings - shape.ratings
    allowance = f" This allows for about {added:,} ratings added since the table was counted."
    return replace(result, shape=shape, reason=result.reason + allowance * (added > 0))


def make_forecast(inputs: Inputs, now: float) -> Forecast:
    workload, shape, real_runs = inputs.workload, inputs.shape, inputs.real_runs
    model = corrected_model(inputs, now)
    growth = fit_growth(model.history, now)

    target, next_run = ShapeRange.exactly(shape), None
    if workload.schedule:
        last_finished = max((run.finished_seconds for run in real_runs), default=0.0)
        next_run = coming_run(workload.schedule, now, last_finished)
        target = growth.at(next_run) if growth else target

    return replace(
        assess(model, target, now, inputs.exported, inputs.subsets),
        shape=shape,
        next_run_seconds=next_run,
        size_curve=_size_curve(model),
        **since_last_retrain(shape, real_runs, workload.retrain_due, now)._asdict(),
        **look_ahead(model, growth, next_run)._asdict(),
    )
