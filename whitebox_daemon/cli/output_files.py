"""The files that commands write. They are checked before any work, and never replace an input."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from whitebox_daemon.tables.footprint import folder_is_in_table, is_in_table, is_same_file
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Workload

_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_PAGE_START_BYTES = 256
# What can stand around a file's name within one word, as in `--config=a.yaml` or `sh -c '...'`.
_AROUND_NAMES = re.compile(r"""[\s=:,;<>|&()'"]+""")


def check_report(path: Path, table: TableSettings, workload: Workload | None = None) -> None:
    with _writing(path):
        _refuse_if_input(path, table, workload)
        if path.is_dir() or path.is_block_device():
            raise WhiteboxError("it is not a file; give a file's name, such as report.html")
        if not path.exists():
            _require_folder(path.resolve().parent)
            # Fails on a name that is too long, or a loop of links.
            with suppress(FileNotFoundError):
                path.stat()
        elif not os.access(path, os.W_OK):
            raise WhiteboxError("this user may not write to it")
        elif path.is_file() and path.stat().st_size and not _is_page(path):
            raise WhiteboxError("it exists and is not an HTML page; remove it or give another name")


def write_report(path: Path, page: str) -> None:
    with _writing(path):
        path.write_text(page, encoding="utf-8")


def check_cache(folder: Path, table: TableSettings) -> None:
    from whitebox_daemon.tables.files import checkpoint

    with _writing(folder):
        if folder_is_in_table(table, folder):
            raise WhiteboxError("it lies inside the table; give a folder outside it")
        _require_folder(next(f for f in (folder, *folder.parents) if os.path.lexists(f)))
    with _writing(folder / checkpoint.FILE):
        _refuse_if_input(folder / checkpoint.FILE, table, None)
        if checkpoint.would_replace_other_arrays(folder):
            raise WhiteboxError("it exists and is not Whitebox's cache; give another folder")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WhiteboxError(f"can't write {path}: {error.strerror}") from None
    except WhiteboxError as error:
        raise WhiteboxError(f"can't write {path}: {error}") from None


def _refuse_if_input(path: Path, table: TableSettings, workload: Workload | None) -> None:
    if is_in_table(table, path):
        raise WhiteboxError("it is part of the table, or would become so; write it elsewhere")
    if table.password and table.password.file and is_same_file(path, table.password.file):
        raise WhiteboxError("it is the password file; give another name")
    if workload and any(is_same_file(path, Path(name)) for name in _named_files(workload)):
        raise WhiteboxError("the retrain's command or environment names it; give another name")


def _named_files(workload: Workload) -> Iterator[str]:
    command = workload.script.command if workload.script else ()
    for program in (workload.interpreter, *command[:1]):
        yield shutil.which(program) or program
    for word in (*command, *workload.env.values()):
        yield from filter(None, (word, word.partition("=")[2], *_AROUND_NAMES.split(word)))


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise WhiteboxError(f"there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise WhiteboxError(f"this user may not write to {folder}")


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_PAGE_START.match(file.read(_PAGE_START_BYTES)))
