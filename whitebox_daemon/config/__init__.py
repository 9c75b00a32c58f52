"""The config file as frozen settings.

Loading opens no table and reads no secret, so it is quick, and works for any user who may read the
file.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from whitebox_daemon.config.entry import Entry, suggestion
from whitebox_daemon.config.fields import build, fields_of, read_section
from whitebox_daemon.config.host import read_shared_host
from whitebox_daemon.config.workloads import read_workload
from whitebox_daemon.config.yaml_nodes import ConfigError, read_yaml
from whitebox_daemon.execution.obstacles import GuardSettings
from whitebox_daemon.notifiers import KINDS, Notifier
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.setting import NOT_NEGATIVE
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.web.settings import WebSettings

__all__ = ["Config", "ConfigError", "load"]

MAX_NAME_LENGTH = 200
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Config:
    path: Path
    state_dir: Path
    tables: Mapping[str, TableSettings] = field(default_factory=dict)
    workloads: Mapping[str, Workload] = field(default_factory=dict)
    host: Host = field(default_factory=partial(read_shared_host, None))
    """The machine that workloads share, unless they have their own."""
    notifiers: tuple[Notifier, ...] = ()
    web: WebSettings = field(default_factory=WebSettings)
    guard: GuardSettings = field(default_factory=GuardSettings)
    stale_after_seconds: float = 86400
    unknown_after_seconds: Annotated[float, NOT_NEGATIVE] = 3600
    """How long a verdict must stay `unknown` before it raises an alert."""
    refit_every_seconds: float = 7 * 86400
    scan_timeout_seconds: float = 2 * 3600
    clear_after_seconds: Annotated[float | None, NOT_NEGATIVE] = None
    """How long a verdict must stay better before its alert clears. None is five polls."""

    @property
    def secrets(self) -> dict[str, Secret]:
        """By their keys."""
        sections = {f"tables.{name}": table for name, table in self.tables.items()}
        notifiers = {f"notifiers[{index}]": each for index, each in enumerate(self.notifiers)}
        return dict(_secrets("", {**sections, **notifiers, "basic_auth": self.web.basic_auth}))

    @property
    def secret_variables(self) -> list[str]:
        return [secret.env for secret in self.secrets.values() if secret.env]

    def workload(self, name: str) -> Workload:
        if name not in self.workloads:
            hint = suggestion(name, self.workloads)
            raise WhiteboxError(f"{self.path} has no workload {name!r}; {hint}")
        return self.workloads[name]


KEYS = [
    *(key for key in fields_of(Config) if key not in ("path", "web", "guard")),
    *fields_of(WebSettings),
    "trials",
]


def load(path: Path | str) -> Config:
    path = Path(path)
    root = read_yaml(path)
    # Resolved, so that every way of naming the file gives the same tables and workloads.
    whole = Entry(path, path.absolute().parent.resolve(), root, root.line)
    anchors = [key for key in whole.section() if key.startswith("x-")]
    entries = whole.section([*KEYS, *anchors])

    tables = {name: _table(entry) for name, entry in _named(entries.get("tables")).items()}
    host = read_shared_host(entries.get("host"))
    workloads = {
        name: read_workload(name, entry, tables, host)
        for name, entry in _named(entries.get("workloads")).items()
    }
    return build(
        Config,
        whole,
        entries,
        path=path,
        state_dir=entries["state_dir"].path() if "state_dir" in entries else whole.folder / "state",
        tables=tables,
        workloads=workloads,
        host=host,
        notifiers=_notifiers(entries["notifiers"]) if "notifiers" in entries else (),
        web=build(WebSettings, entries.get("listen", whole), entries),
        guard=read_section(GuardSettings, entries["trials"])
        if "trials" in entries
        else GuardSettings(),
    )


def _named(whole: Entry | None) -> dict[str, Entry]:
    entries = whole.section() if whole else {}
    for name, entry in entries.items():
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
            raise entry.error(f"a name must be 1 to {MAX_NAME_LENGTH} printable characters")
    return entries


def _table(entry: Entry) -> TableSettings:
    table = read_section(TableSettings, entry)
    if table.url and table.url.startswith(_SQLITE):
        return replace(table, url=f"{_SQLITE}{entry.folder / table.url.removeprefix(_SQLITE)}")
    return table


def _notifiers(whole: Entry) -> tuple[Notifier, ...]:
    notifiers: list[Notifier] = []
    for entry in whole.items():
        if "type" not in entry.section():
            raise entry.error(f"needs the key type; choose from {', '.join(KINDS)}")
        kind = KINDS[entry.section()["type"].choice(KINDS)]
        notifier = build(kind, entry, entry.section(["type", *fields_of(kind)]))
        if notifier in notifiers:
            raise entry.error("repeats an earlier notifier; remove it")
        notifiers.append(notifier)
    return tuple(notifiers)


def _secrets(key: str, value: object) -> Iterator[tuple[str, Secret]]:
    if isinstance(value, Secret):
        yield key.removeprefix("."), value
    elif is_dataclass(value) or isinstance(value, Mapping):
        for name, part in (value if isinstance(value, Mapping) else vars(value)).items():
            yield from _secrets(f"{key}.{name}", part)
