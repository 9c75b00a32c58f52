"""A workload's section of the config."""

import shlex
from collections.abc import Collection, Mapping
from typing import Any

from whitebox_daemon.config.entry import Entry
from whitebox_daemon.config.fields import build, fields_of
from whitebox_daemon.config.host import read_workload_host
from whitebox_daemon.methods import MODELS
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.workload import Schedule, Script, Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import changed, flatten

KEYS = [*(key for key in fields_of(Workload) if key not in ("name", "script")), *fields_of(Script)]

_ONLY_WITH = {
    "command": ("sandbox", "output_folders"),
    "algorithm": ("params", "loader", "model", "predict_rmse"),
}
_ONLY_WITH_TRIALS = ("fits", "python")
"""A workload with neither algorithm nor command is forecast from its recorded runs alone."""


def read_workload(name: str, whole: Entry, tables: Collection[str], host: Host) -> Workload:
    entries = whole.section(KEYS)
    if "algorithm" in entries and "command" in entries:
        raise whole.error("needs either algorithm or command, and not both")
    for key in _ONLY_WITH_TRIALS:
        if key in entries and not entries.keys() & _ONLY_WITH:
            raise whole.error(f"needs either algorithm or command for {key} to apply")
    for owner, keys in _ONLY_WITH.items():
        for key in keys:
            if key in entries and owner not in entries:
                raise entries[key].error(f"goes only with {owner}; remove it")

    given: dict[str, Any] = {"name": name, "host": read_workload_host(entries.get("host"), host)}
    if "table" in entries:
        entries["table"].choice(tables)
    if "model" in entries:
        entries["model"].choice(MODELS)
    if "command" in entries:
        given["script"] = build(Script, whole, entries, command=_command(entries["command"]))
        if "folder" not in entries:
            given["folder"] = whole.folder
    if "python" in entries and "/" in entries["python"].text():
        given["python"] = str(entries["python"].path())
    if "params" in entries:
        given["params"] = _params(entries["params"])
    if "env" in entries:
        given["env"] = _environment(entries["env"])
    if "schedule" in entries and isinstance(entries["schedule"].node.value, str):
        given["schedule"] = Schedule(entries["schedule"].text())
    workload = build(Workload, whole, entries, **given)
    _check(workload, whole, entries)
    return workload


def _command(entry: Entry) -> tuple[str, ...]:
    if isinstance(entry.node.value, list):
        words = [item.word() for item in entry.items()]
    else:
        try:
            words = shlex.split(entry.text())
        except ValueError:
            raise entry.error("has a quote that never closes") from None
    if not words:
        raise entry.error('is empty; write it like [python, train.py, "{ratings}"]')
    return tuple(words)


def _params(whole: Entry) -> dict[str, Any]:
    """A dotted name nests, as it does on the command line and in remedies."""
    flat: dict[str, Any] = {}
    for name, entry in whole.section().items():
        for dotted, value in flatten({name: entry.anything()}).items():
            if dotted in flat:
                raise entry.error(f"{dotted} is given twice; keep one of them")
            flat[dotted] = value
    return changed({}, flat)


def _environment(whole: Entry) -> dict[str, str]:
    entries = whole.section()
    for name, entry in entries.items():
        if not name or "=" in name or "\0" in name:
            raise entry.error("is not a variable's name; write NAME: value")
    return {name: entry.word() for name, entry in entries.items()}


def _check(workload: Workload, whole: Entry, entries: Mapping[str, Entry]) -> None:
    if workload.algorithm:
        with entries["algorithm"].blamed():
            algorithms.check(workload.algorithm, {}, workload.loader)
        with entries.get("params", whole).blamed():
            algorithms.check(workload.algorithm, workload.params, workload.loader)
    if workload.schedule:
        # Few configs have a schedule, and `check` has no time for imports that it doesn't need.
        from whitebox_daemon.forecast.schedule import next_run

        with entries["schedule"].blamed():
            next_run(workload.schedule, 0)
