"""A trial's costly statements, from the lines that the probe saw running."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.execution.failures.source_file import SourceFile
from whitebox_daemon.probe.ledger import Cut, StepReading
from whitebox_daemon.probe.own_code import is_own
from whitebox_daemon.values.trial import TrialStep

_MOST_STEPS = 12
_LEAST_SHARE = 0.01
"""A step has at least this share of the time, or adds this share of the peak."""


def steps_of(
    readings: Sequence[StepReading],
    cuts: Sequence[Cut],
    skipped_seconds: float,
    folder: Path,
    started: float,
) -> tuple[TrialStep, ...]:
    """In the order that they first ran. `started` is the trial's Unix time."""
    read = functools.cache(lambda file: SourceFile.read(folder / file, started))
    steps: dict[str, TrialStep] = {}

    def add(file: str, line: int, seen: TrialStep) -> bool:
        if not (file and is_own(file) and (source := read(file))):
            return False
        first_line, text = source.statement_at(line)
        where = f"{source.name_from(folder)}:{first_line}"
        known = steps.get(where) or TrialStep(where, text, 0, 0, 0)
        steps[where] = replace(
            known,
            seconds=known.seconds + seen.seconds,
            peak_bytes=max(known.peak_bytes, seen.peak_bytes),
            added_bytes=max(known.added_bytes, seen.added_bytes),
            matrix=max(known.matrix, seen.matrix),
        )
        return True

    latest = {(each.process, each.file, each.line): each for each in readings}
    for each in sorted(latest.values(), key=lambda each: each.first):
        used = each.seconds, each.peak_bytes, each.added_bytes
        add(each.file, each.line, TrialStep("", "", *used, (each.rows, each.columns)))
    if not steps:
        return ()
    waiting = max(steps, key=lambda where: steps[where].seconds)
    real_cuts = [cut for cut in cuts if cut.level]
    # Workers skip their time side by side.
    share = skipped_seconds / max(sum(cut.seconds for cut in real_cuts), skipped_seconds, 1e-9)
    for cut in real_cuts:
        seconds = max(cut.seconds * share, 0)
        if not add(cut.file, cut.line, TrialStep("", "", seconds, cut.resident_bytes, 0)):
            steps[waiting] = replace(steps[waiting], seconds=steps[waiting].seconds + seconds)
    return _costliest(list(steps.values()))


def _costliest(steps: list[TrialStep]) -> tuple[TrialStep, ...]:
    seconds = max(sum(step.seconds for step in steps), 1e-9)
    peak = max(1, *(step.peak_bytes for step in steps))

    def weight(step: TrialStep) -> float:
        is_peak = step.peak_bytes == peak and step.added_bytes > 0
        return max(step.seconds / seconds, step.added_bytes / peak, is_peak)

    kept = sorted(steps, key=weight, reverse=True)[:_MOST_STEPS]
    return tuple(step for step in steps if step in kept and weight(step) >= _LEAST_SHARE)
