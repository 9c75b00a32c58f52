"""The sentence that says where a script's cost goes."""

from collections.abc import Mapping, Sequence

from whitebox_daemon.methods.script.holder import Holder
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.terms import sizes_of
from whitebox_daemon.values.cost import Step
from whitebox_daemon.values.resources import MEMORY, TIME, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial

_GAPPED = 4
"""Ids that run this many times past their count are mostly gaps."""


def reason_of(
    fits: Mapping[Resource, Fit],
    shape: Shape,
    repeats: int,
    largest: Trial | None,
    steps: Sequence[Step],
    holder: Holder | None,
) -> str:
    memory = f"The script's memory {_clause(fits[MEMORY], shape, MEMORY, 1)}"
    time = f"its time {_clause(fits[TIME], shape, TIME, repeats)}"
    if len(fits[MEMORY].costs) == 1:
        memory, time = "The script ran on no sample", "its cost is taken to follow the ratings"
    memory, time = _holds(holder) if holder else memory, _longest(steps, holder) or time
    clauses = [f"{memory}, and {time}"]
    if largest and largest.ran_on == "busiest":
        clauses.append(
            "the samples were of the busiest users and items, so a filter may make it cheaper"
        )
    if largest and largest.ran_on == "table":
        clauses.append(f"the job was run on the whole table{', cut short' if largest.cuts else ''}")
    if largest and largest.cuts and largest.cuts.optional_seconds:
        clauses.append("it can stop early, so the time is for all of its epochs")
    return "; ".join(clauses) + "."


def _named(step: Step) -> str:
    return f"{step.name}, {step.text}" if step.text else step.name


def _holds(holder: Holder) -> str:
    law = f" and grows with {holder.grows_with}" if holder.grows_with else ""
    return f"{_named(holder.step)}, holds {MEMORY.spell(holder.added_bytes)}{law}"


def _longest(steps: Sequence[Step], holder: Holder | None) -> str | None:
    timed = [(time.expected, step) for step in steps if (time := step.of(TIME))]
    seconds, step = max(timed, key=lambda pair: pair[0], default=(0.0, None))
    if holder and step is holder.step:
        return f"it takes the most time ({TIME.spell(seconds)})"
    return f"most time ({TIME.spell(seconds)}) goes to {_named(step)}" if step else None


def naming_gapped_ids(reason: str, trials: Sequence[Trial], shape: Shape) -> str:
    """Only the size of the largest id is given, since the id itself is a value of the table."""
    sides = [
        (shape.largest_user_id or 0, shape.users, "user"),
        (shape.largest_item_id or 0, shape.items, "item"),
    ]
    gapped = [side for side in sides if side[0] > _GAPPED * side[1]]
    if not gapped or all(trial.outcome != "out_of_memory" for trial in trials):
        return reason
    largest, count, side = max(gapped)
    return (
        f"{reason.rstrip('.')}; the largest {side} id is about {float(f'{largest:.2g}'):,.0f} for "
        f"{count:,} {side}s, so if the script uses ids as indices, renumber them."
    )


def _clause(fit: Fit, shape: Shape, resource: Resource, times: int) -> str:
    if not fit.explains_kills:
        return "is unknown, since a trial that was stopped had cost more than any law foresaw"
    parts = fit.coefficients * fit.shares(sizes_of([shape]))[0]
    if parts.max() <= fit.constant:
        return f"is mostly the same on any table ({resource.spell(fit.constant * times)})"
    return f"follows {fit.terms[int(parts.argmax())].name} ({resource.spell(parts.max() * times)})"
