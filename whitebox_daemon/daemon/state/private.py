"""The part of the state folder that only the daemon's user may see: samples and tables' caches."""

import fcntl
import os
import shutil
from pathlib import Path
from typing import IO

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state.stored import source_of
from whitebox_daemon.history import database
from whitebox_daemon.tables.footprint import folder_is_in_table
from whitebox_daemon.values.errors import WhiteboxError


class NotOurs(WhiteboxError):
    """The state folder is another daemon's, or another user's."""


def scratch(config: Config) -> Path:
    return _folder(config, "scratch")


def cache(config: Config, table: str) -> Path:
    return _folder(config, "tables", source_of(config.tables[table]))


def claim(config: Config, take_over: bool = True) -> IO[str]:
    """Be the only daemon on this state folder until the file is closed, or the process dies.

    Without `take_over`, another user's folder is left for that user's daemon to set up.
    """
    refuse_state_in_tables(config)
    database.make_state_dir(config.state_dir)
    if not (take_over or config.state_dir.stat().st_uid == os.geteuid() or _is_set_up(config)):
        raise NotOurs(f"{config.state_dir} belongs to another user")
    with database.explained(config.state_dir):
        folder = _folder(config)
        if folder.lstat().st_uid != os.geteuid() or folder.is_symlink():
            raise NotOurs(f"{folder} belongs to another user; run the daemon as that user")
        folder.chmod(0o700)
        lock = (folder / "daemon.lock").open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise NotOurs(
                f"another whitebox is already running on {config.state_dir}; stop it, or choose "
                "another state_dir"
            ) from None
        # What a power cut or a kill of every process left behind.
        shutil.rmtree(scratch(config), ignore_errors=True)
    return lock


def refuse_state_in_tables(config: Config) -> None:
    for name, table in config.tables.items():
        if folder_is_in_table(table, config.state_dir):
            raise WhiteboxError(
                f"state_dir: {config.state_dir} lies inside the table {name}, so its files would "
                "be counted as ratings; choose a folder outside it"
            )


def drop_unused_caches(config: Config) -> None:
    used = {source_of(table) for table in config.tables.values()}
    with database.explained(config.state_dir):
        for folder in _folder(config, "tables").iterdir():
            if folder.name not in used:
                shutil.rmtree(folder, ignore_errors=True)


def _is_set_up(config: Config) -> bool:
    return (config.state_dir / "private").exists()


def _folder(config: Config, *names: str) -> Path:
    folder = config.state_dir
    for name in ("private", *names):
        folder /= name
        folder.mkdir(0o700, exist_ok=True)
    return folder
