"""What the history holds for today's config.

The gate comes this way, so nothing here may import anything heavy.
"""

from collections import defaultdict

from whitebox_daemon.config import Config
from whitebox_daemon.evidence.scope import retrain_scope
from whitebox_daemon.history.reader import Reader
from whitebox_daemon.history.records import Round, TableRecord
from whitebox_daemon.methods import has_trials
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.forecast import Inputs, RealRun
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload

_NOT_THE_RATINGS = {"poll_seconds", "password", "timeout_seconds", "change_query", "max_ids"}


def source_of(table: TableSettings) -> str:
    """A scope's `table`."""
    return digest(table, ignoring=_NOT_THE_RATINGS)


def place_of(table: TableSettings) -> str:
    return digest(table.path, table.url, table.spark, table.table, table.query)


def stored_table(history: Reader, config: Config, name: str) -> TableRecord:
    source = source_of(config.tables[name])
    record = history.table(name)
    return record if record and record.source == source else TableRecord(source)


def stored_round(history: Reader, workload: Workload, source: str) -> Round | None:
    """If it is of this very retrain. It may yet be in doubt."""
    found = history.round(workload.name) if has_trials(workload) else None
    is_same = found and found.evidence.scope.is_same_retrain(retrain_scope(workload, source))
    return found if is_same else None


def stray_runs(history: Reader, config: Config) -> dict[str, list[RealRun]]:
    """The runs that are stored under another name than their retrain now has, by that name.

    A workload without trials has only its name to tell it from another, so it inherits none.
    """
    scopes: dict[str | None, dict[str, Scope]] = defaultdict(dict)
    for name, workload in config.workloads.items():
        scope = retrain_scope(workload, source_of(config.tables[workload.table]))
        if has_trials(workload):
            scopes[scope.definition][name] = scope
    strays: dict[str, list[RealRun]] = defaultdict(list)
    for name, definition in history.run_definitions():
        if definition in scopes and name not in scopes[definition]:
            for run in history.real_runs(name):
                owners = (
                    n for n, scope in scopes[definition].items() if run.scope.is_same_retrain(scope)
                )
                if owner := next(owners, None):
                    strays[owner].append(run)
    return strays


def stored_runs(history: Reader, config: Config, workload: Workload) -> tuple[RealRun, ...]:
    runs, record = history.real_runs(workload.name), history.workload(workload.name)
    if record and record.scope.definition == workload.definition:
        return runs
    # The daemon has yet to see this workload, and so to give it its runs.
    strays = stray_runs(history, config).get(workload.name, ())
    return tuple(sorted((*strays, *runs), key=lambda run: run.finished_seconds))


def inputs_of(history: Reader, config: Config, workload: Workload, shape: Shape) -> Inputs:
    table = stored_table(history, config, workload.table)
    found = stored_round(history, workload, table.source)
    return Inputs(
        workload,
        shape,
        found.evidence if found else None,
        history.shapes(table.source),
        stored_runs(history, config, workload),
        table.exported,
        table.subsets,
    )
