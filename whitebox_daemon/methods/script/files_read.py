"""From all the paths that a script's trials touched, to the few that are worth watching."""

import dataclasses
import functools
import os
import re
import shutil
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from whitebox_daemon.execution import job_files
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.sandbox.bubblewrap import script_files, script_folder
from whitebox_daemon.execution.supervisor.file_calls import is_in_table
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.script.file_kinds import Kind, kind_if_absent, kind_or_data
from whitebox_daemon.values.trial import JobFile

_KERNEL = re.compile(r"/(proc|sys|dev(?!/shm/))/")
_HOST = re.compile(
    r"/(dev|run|var/(run|log|cache)|usr/(share|lib)/(locale|zoneinfo|ssl))/|.*/gconv/"
    r"|/etc/(ld\.so|ssl/|pki/|ca-cert|locale|(resolv|nsswitch|host|gai)\.conf$"
    r"|(hosts|hostname|passwd|group|localtime|timezone|machine-id|os-release|services)$)"
)
_CACHE = re.compile(r"/(\.?cache|\.\w+_cache|__pycache__|\.git)/")
_METADATA = re.compile(r"\.(dist|egg)-info(/|$)|/(pyvenv\.cfg|python\d+t?\.zip)$")
_BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]+\.pyc$")
_STANDARD_LIBRARY = re.compile(r".*/lib(64)?/(python|pypy)3\.\d+t?/(?!(site|dist)-packages/)")
_INSTALLED = re.compile(r"/((site|dist)-packages|node_modules)/")
_SYSTEM = re.compile(
    r"/(etc|var/cache/fontconfig|var/lib/sss|run/systemd)/"
    r"|(?!/var/lib/).*/(s?bin|lib(32|64|exec)?|share|conda-meta)(/|$)"
)
_OF_TOOLS = re.compile(
    r"/(__pycache__|\.git|\.pyenv|\.keras|\.nv|\.triton|\.matplotlib|hsperfdata_\w+)(/|$)"
    r"|/\.cache(/?$|/(huggingface|torch\w*|matplotlib|fontconfig|numba|pip|uv|pypoetry)(/|$))"
    r"|\.nb[ic]$"
)
_NODE_PACKAGE = re.compile(r".*/node_modules/(@[^/]+/)?[^/.][^/]*/")
_DATE = re.compile(r"\d{4}[\d_T:-]*")
_IMPORT = re.compile(rb"^[ \t]+(?:from|import)[ \t]+(\.?)(\w+)", re.MULTILINE)
# More files than this in one folder, none of them named like settings, are a store of data.
_MOST_UNSURE_FILES = 20


def files_read(runner: Runner, started_ns: int) -> tuple[JobFile, ...]:
    """`started_ns` is when the round began."""
    reads = _Reads(runner)
    files = []
    for path in sorted({reads.by_link(path) for path in reads.worth_watching()}):
        with suppress(OSError):  # What we can't read, the trials couldn't either.
            file = job_files.job_file(path)
            if os.path.isfile(path) and started_ns < os.stat(path).st_ctime_ns <= time.time_ns():
                file = dataclasses.replace(file, mark=job_files.EDITED_MEANWHILE)
            files.append(file)
    return tuple(files)


def is_of_host_or_library(path: str, folder: str) -> bool:
    """Whether it is no file of the job's own, which starts in `folder`."""
    path = os.path.normpath(path) + "/" * path.endswith("/")
    is_own = folder != "/" and path.startswith(f"{folder}/")
    return bool(
        _KERNEL.match(path)
        or _STANDARD_LIBRARY.match(path)
        or any(each.search(path) for each in (_INSTALLED, _METADATA, _OF_TOOLS))
        or (not is_own and _SYSTEM.match(path))
    )


def _with_parents(path: str) -> Iterator[str]:
    while path.strip("/"):
        yield path
        path = os.path.dirname(path)


def _tidy(path: str) -> str:
    """Keeps symbolic links where it can, since they may be repointed."""
    before, up, after = path.rpartition("/../")
    path = os.path.normpath(f"{os.path.realpath(before + up)}/{after}" if up else path)
    return _BYTECODE.sub(r"/\1.py", "/" + path.lstrip("/"))


def _tidied(paths: Iterable[str]) -> set[str]:
    return {path for path in map(_tidy, paths) if not _KERNEL.match(path)}


def _named_files(runner: Runner) -> set[str]:
    """Known even where the kernel won't tell us what is opened."""
    workload = runner.workload
    assert workload.script
    program = workload.script.command[0]
    if "/" not in program:
        program = shutil.which(program, path=trial_environment(workload.env).get("PATH")) or program
    paths = [script_folder(workload) / program, *script_files(workload)]
    return {str(path.absolute()) for path in paths}


class _Reads:
    def __init__(self, runner: Runner) -> None:
        workload = runner.workload
        assert workload.script
        self._real_folder = functools.cache(os.path.realpath)
        self._owners = functools.cache(_owners)
        folder = str(script_folder(workload).absolute())
        self._folder = os.path.realpath(folder)
        self._named = _tidied(_named_files(runner))
        self._read = self._named | _tidied(runner.read_paths)
        self._listed = _tidied(path for path in runner.read_paths if path.endswith("/"))
        self._looked_up = _tidied(runner.looked_up_paths)
        written = {_tidy(path) for path in runner.written_paths if "/__pycache__/" not in path}
        # A job doesn't replace the script that it runs from, though it may open it as a lock.
        scripts = [path for path in self._named if kind_or_data(path) is Kind.CODE]
        scripts += [self._real(path) for path in scripts]
        fixed = {step for path in (folder, self._folder, *scripts) for step in _with_parents(path)}
        self._written = (written | set(map(self._real, written))) - fixed
        self._written_nightly = {_DATE.sub("*", path) for path in self._written}
        self._scratch = os.path.realpath(runner.scratch)
        table = runner.sampler.table_path
        self._table = os.path.realpath(table) if table else None
        self._outputs = set(map(os.path.realpath, workload.script.output_folders))
        self._outputs -= set(_with_parents(self._folder))
        self._caches = trial_environment(workload.env).get("XDG_CACHE_HOME")
        touched = {folder, *self._read, *self._looked_up}
        steps = {step for path in touched for step in _with_parents(path)} - self._written
        links = sorted(step for step in steps if os.path.islink(step) and os.path.isdir(step))
        self._links = {os.path.realpath(link): link for link in links}

    def by_link(self, path: str) -> str:
        """The kernel names where `current` leads, but the next night takes the link again."""
        for step in _with_parents(os.path.dirname(path)):
            if step in self._links:
                return self._links[step] + path.removeprefix(step)
        return path

    def worth_watching(self) -> set[str]:
        watched = {path for path in self._named if not os.path.lexists(path)}
        kinds: dict[str, Kind] = {}
        unrecorded: dict[str, list[str]] = defaultdict(list)
        for path in self._read | self._looked_up:
            if _STANDARD_LIBRARY.match(path) or _METADATA.search(path):
                continue  # The interpreter and the distributions stand for these.
            if not os.path.exists(path):
                if not _INSTALLED.search(path):
                    kinds[path] = kind_if_absent(os.path.basename(path))
            elif path in self._read and os.path.isfile(path):
                library, is_recorded = self._library(path)
                if library:
                    watched.add(library)
                if library and not is_recorded:
                    unrecorded[library].append(path)
                elif not library:
                    kinds[path] = kind_or_data(path)
        for paths in unrecorded.values():
            if len(paths) <= job_files.SMALL_LIBRARY_FILES:
                kinds.update((path, kind_or_data(path)) for path in paths)
        unsure = Counter(os.path.dirname(path) for path in kinds if kinds[path] is Kind.UNSURE)
        own = {
            path
            for path, kind in kinds.items()
            if kind is not Kind.DATA
            and not (kind is Kind.UNSURE and unsure[os.path.dirname(path)] > _MOST_UNSURE_FILES)
            and not self._changes_by_itself(path, kind)
        }
        settings = {path for path in own if kinds[path] is Kind.SETTINGS}
        implied = {each for path in own if kinds[path] is Kind.CODE for each in _implied(path)}
        return watched | own | implied | set(self._settings_folders(settings))

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    def _library(self, path: str) -> tuple[str | None, bool]:
        """The installed library that holds it, and whether that has a record of this file."""
        if package := _NODE_PACKAGE.match(path):
            return f"{package[0]}package.json", False
        for folder in _with_parents(os.path.dirname(path)):
            owners, inside = self._owners(folder), path[len(folder) + 1 :]
            top = job_files.distribution_name(inside.partition("/")[0].partition(".")[0])
            if name := owners.get(inside) or owners.get(top):
                return job_files.distribution_pattern(folder, name), inside in owners
        return None, False

    def _changes_by_itself(self, path: str, kind: Kind) -> bool:
        real = os.path.realpath(path)
        steps = {*_with_parents(path), *_with_parents(real)}
        if steps & self._written:
            return True
        if self._scratch in steps and self._scratch not in _with_parents(self._folder):
            return True
        is_own = self._folder in steps and self._folder != "/"
        if _HOST.match(path) and not is_own:
            return True
        if kind is Kind.CODE:
            return False
        return bool(
            (self._table and is_in_table(real, self._table))
            or _CACHE.search(real.removeprefix(self._folder) if is_own else real)
            or (self._caches in steps and not is_own)
            # Last night's output, in a place that is named after its date.
            or _DATE.sub("*", real) in self._written_nightly
            or (kind is Kind.UNSURE and steps & self._outputs)
        )

    def _settings_folders(self, settings: set[str]) -> Iterator[str]:
        """A job that lists a folder and reads every such file in it would read a new one too."""
        for folder, ending in {(os.path.dirname(each), Path(each).suffix) for each in settings}:
            if ending and folder in self._listed:
                with suppress(OSError):
                    names = os.listdir(folder)
                    # Python lists the folders of its modules, for other reasons.
                    has_modules = any(name.endswith(".py") for name in names)
                    alike = {f"{folder}/{name}" for name in names if name.endswith(ending)}
                    if alike <= settings and not has_modules:
                        yield f"{folder}/*{ending}"


def _owners(folder: str) -> dict[str, str]:
    """The distribution of each file installed here; and one without a record, by its own name."""
    owners = {}
    with suppress(OSError):
        for name, infos in job_files.installed_in(folder).items():
            files = [
                each for info in infos for each in job_files.recorded_files(f"{folder}/{info}")
            ]
            owners.update(dict.fromkeys(files or [name], name))
    return owners


def _implied(path: str) -> Iterator[str]:
    """What this code depends on that no system call names."""
    with suppress(OSError), open(path, "rb") as file:
        # The kernel itself opens a script's interpreter.
        if file.read(2) == b"#!" and os.access(path, os.X_OK):
            yield from map(os.fsdecode, re.findall(rb"^\s*(/\S+)", file.readline()))
        if path.endswith(".py") and not _INSTALLED.search(path):
            # Python finds `local_settings` absent from a folder's listing. Such an import is
            # indented, under its `try`.
            file.seek(0)
            for relative, name in _IMPORT.findall(file.read()):
                module = f"{os.path.dirname(path)}/{name.decode()}.py"
                is_standard = name.decode() in sys.stdlib_module_names and not relative
                if not (is_standard or os.path.exists(module)):
                    yield module
