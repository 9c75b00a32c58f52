"""The history held against today's config: what is stored, and what it is still valid for.

The gate comes this way, so nothing here may import anything heavy.
"""

from collections import defaultdict
from dataclasses import dataclass

from whitebox_daemon.config import Config
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.history.records import Round, TableRecord, WorkloadRecord, digest
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

_NOT_THE_RATINGS = {"poll_seconds", "password", "timeout_seconds", "change_query", "max_ids"}


@dataclass(frozen=True)
class Inputs:
    """All that a workload's forecast is made from."""

    workload: Workload
    shape: Shape | None
    round: Round | None
    """The stored trials, which may be of other parameters."""
    shapes: tuple[DatedShape, ...]
    real_runs: tuple[RealRun, ...]
    exported: bool


def source_of(table: TableSettings) -> str:
    return digest(table, ignoring=_NOT_THE_RATINGS)


def place_of(table: TableSettings) -> str:
    return digest(table.path, table.url, table.spark, table.table, table.query)


def basis_of(workload: Workload, source: str) -> str:
    return digest(source, workload.definition, workload.model, workload.schedule)


def recipe_of(workload: Workload, source: str) -> str:
    return digest(source, workload.algorithm, workload.script, workload.model)


def evidence_for(workload: Workload, found: Round | None) -> Evidence | None:
    """The stored trials, if they are of this very definition. They may yet be in doubt."""
    if found is None or found.evidence.params != workload.params:
        return None
    return found.evidence if found.definition in (None, workload.definition) else None


def stored_table(history: Reader, config: Config, name: str) -> TableRecord:
    source = source_of(config.tables[name])
    record = history.table(name)
    return record if record and record.source == source else TableRecord(source)


def stored_round(history: Reader, workload: Workload, source: str) -> Round | None:
    found = history.round(workload.name)
    return found if found and found.recipe == recipe_of(workload, source) else None


def is_up_to_date(
    history: Reader, record: WorkloadRecord, workload: Workload, shape: Shape | None
) -> bool:
    """Whether a forecast knows of this shape, this quota and every recorded run."""
    made_from = record.forecast.shape, record.forecast.quota, (record.last_run_id, record.run_count)
    return made_from == (shape, workload.quota, history.run_mark(workload.name))


def stray_runs(history: Reader, config: Config) -> dict[str, list[RealRun]]:
    """The runs that are stored under another name than their definition now has, by that name."""
    names = defaultdict(list)
    for name, workload in config.workloads.items():
        place = place_of(config.tables[workload.table])
        # Format 1 didn't store a run's table.
        for table in (place, None):
            names[workload.definition, table].append(name)
    strays: dict[str, list[RealRun]] = defaultdict(list)
    for name, definition, table in history.run_origins():
        if (owners := names.get((definition, table))) and name not in owners:
            runs = history.real_runs(name)
            strays[owners[0]] += (r for r in runs if (r.definition, r.table) == (definition, table))
    return strays


def inputs_of(history: Reader, config: Config, workload: Workload) -> Inputs:
    table = stored_table(history, config, workload.table)
    runs = history.real_runs(workload.name)
    record = history.workload(workload.name)
    if record is None or record.basis != basis_of(workload, table.source):
        # The daemon has yet to see this workload, and so to give it its runs.
        runs = (*stray_runs(history, config).get(workload.name, ()), *runs)
    return Inputs(
        workload,
        table.status.shape,
        stored_round(history, workload, table.source),
        history.shapes(table.source),
        tuple(sorted(runs, key=lambda run: run.finished_seconds)),
        table.exported,
    )


def read_inputs(config: Config, name: str) -> Inputs:
    with reading(config.state_dir) as history:
        return inputs_of(history, config, config.workload(name))
