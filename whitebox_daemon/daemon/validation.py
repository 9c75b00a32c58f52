"""Checks that the files, secrets and programs in a config are usable. Runs no scan or trial."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state.private import refuse_state_in_tables
from whitebox_daemon.execution.environment import withhold
from whitebox_daemon.execution.table_access import check_access
from whitebox_daemon.history.reader import reading
from whitebox_daemon.methods import method_of
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Reading
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.web.listener import tls_context

Check = Callable[[], object]


def problems(config: Config, on_reading: Callable[[str, Reading], object]) -> Iterator[str]:
    """One line for each problem, with its config key. `on_reading` hears how each table is read."""
    withhold(config.secret_variables)
    # systemd gives credentials only to the unit, so from a shell, skip the checks that need one.
    in_unit = "CREDENTIALS_DIRECTORY" in os.environ
    lacking = [key for key, secret in config.secrets.items() if secret.credential and not in_unit]
    for key, check in _checks(config, on_reading):
        # A table or notifier whose secret is missing would report the same problem again.
        if any(f"{missing}.".startswith(f"{key}.") for missing in lacking):
            continue
        try:
            check()
        except (WhiteboxError, OSError) as error:
            lacking.append(key)
            yield f"{config.path}: {key}: {str(error).removeprefix(f'{key}: ')}"


def _checks(
    config: Config, on_reading: Callable[[str, Reading], object]
) -> Iterator[tuple[str, Check]]:
    yield "state_dir", partial(refuse_state_in_tables, config)
    yield "state_dir", partial(_state_dir, config.state_dir)
    for key, secret in config.secrets.items():
        yield key, secret.reveal
    for name, table in config.tables.items():
        key = f"tables.{name}" + (".path" if table.path else "")
        yield key, partial(_table, table, partial(on_reading, name))
    yield from _workload_checks(config)
    for index, notifier in enumerate(config.notifiers):
        yield f"notifiers[{index}]", notifier.check
    if config.web.tls:
        yield "tls", partial(tls_context, config.web.tls)


def _workload_checks(config: Config) -> Iterator[tuple[str, Check]]:
    asked = set()
    for name, workload in config.workloads.items():
        if workload.folder and not workload.folder.is_dir():
            yield f"workloads.{name}.folder", partial(os.listdir, workload.folder)
        elif workload.script:
            table = config.tables[workload.table].local_path
            yield f"workloads.{name}.command", partial(check_access, workload, table)
            yield f"workloads.{name}.command", partial(method_of(workload).check, workload)
        else:
            # Starting an interpreter takes a second, and most workloads share theirs.
            library = str(workload.algorithm).partition(".")[0]
            setting = (library, workload.python, str(workload.env), workload.folder)
            if setting not in asked:
                asked.add(setting)
                key = "python" if workload.python else "algorithm"
                yield f"workloads.{name}.{key}", partial(method_of(workload).check, workload)


def _state_dir(state_dir: Path) -> None:
    nearest = next(folder for folder in (state_dir, *state_dir.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise WhiteboxError(f"{nearest} is not a folder that this user can write to")
    with reading(state_dir):
        pass


def _table(settings: TableSettings, on_reading: Callable[[Reading], object]) -> None:
    with open_table(settings, sampling=False) as table:
        on_reading(table.reading())
