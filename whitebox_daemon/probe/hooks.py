"""Hooks the probe into an interpreter that is starting, however the job is launched."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
import re
import runpy
import sys
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from . import uncaught
from .ledger import NO_CUTS, Ledger
from .libraries import PATCHES
from .loops import Loops
from .own_code import is_own
from .rewriting import DUE, LOOPS, MARK, rewritten
from .steps import StepWatcher

_EPOCH_LOOP = re.compile(rb"^ *(for \w*epoch\w* in .*range|while [\w.]*epoch\w* <)", re.MULTILINE)


def install(path: str, level: int, measure_seconds: float, started: float) -> None:
    """`path` is the ledger's."""
    if hasattr(builtins, LOOPS):
        return
    ledger = Ledger(path, level, measure_seconds)
    uncaught.keep_in(os.path.dirname(path))
    watcher = StepWatcher(ledger)
    vars(builtins).update({LOOPS: Loops(ledger), MARK: watcher.mark, DUE: watcher.due})
    # A pool's workers run the steps that their parent waits at.
    if "--multiprocessing-fork" not in sys.argv:
        watcher.start()
    if level != NO_CUTS:
        _Compiler(ledger).install()
        sys.meta_path.insert(0, _LibraryFinder(ledger))
    ledger.charge(started, started - time.monotonic(), ("", 0), NO_CUTS)


class _Compiler:
    """Rewrites the loops of the job's own files, and of library files that loop over epochs."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def install(self) -> None:
        plain_code, plain_data = SourceFileLoader.get_code, SourceFileLoader.get_data
        suspects = set()

        def get_data(loader: SourceFileLoader, path: str) -> bytes:
            """A library's bytecode is read anyway, and it holds the names of its variables."""
            data = plain_data(loader, path)
            if b"epoch" in data:
                suspects.add(loader.path)
            return data

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            file = loader.path
            if is_own(file):
                return self._compiled(plain_data(loader, file), file) or plain_code(loader, name)
            code = plain_code(loader, name)
            if file in suspects and _EPOCH_LOOP.search(source := plain_data(loader, file)):
                return self._compiled(source, file) or code
            return code

        def run_path_compile(source: Any, file: str, mode: str) -> Any:
            return (is_own(file) and self._compiled(source, file)) or compile(source, file, mode)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        SourceFileLoader.get_data = get_data  # type: ignore[method-assign, assignment]
        # multiprocessing loads the main script this way in the processes that it spawns.
        vars(runpy)["compile"] = run_path_compile
        sys.path_hooks.append(self._main_script)

    def _compiled(self, source: bytes, file: str, is_main: bool = False) -> CodeType | None:
        """None where Python had better report the fault itself."""
        start = time.monotonic()
        try:
            tree = rewritten(ast.parse(source, file), file)
            if is_main:
                _insert_first(tree, "__spec__ = __package__ = __cached__ = None")
            return compile(tree, file, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, TypeError, RecursionError):
            return None
        finally:
            self._ledger.charge(start, start - time.monotonic(), (file, 0), NO_CUTS)

    def _main_script(self, path: str) -> Any:
        """Python offers the main script to the path hooks, in case it is an archive."""
        if os.path.isfile(path) and os.path.abspath(path) == os.path.abspath(sys.argv[0]):
            sys.path_hooks.remove(self._main_script)
            with open(path, "rb") as file:
                code = self._compiled(file.read(), path, is_main=True)
            if code:
                return _MainScript(path, code)
        raise ImportError


def _insert_first(tree: ast.Module, statement: str) -> None:
    """After the docstring and the imports from `__future__`."""
    position = int(ast.get_docstring(tree) is not None)
    while position < len(tree.body) and getattr(tree.body[position], "module", "") == "__future__":
        position += 1
    tree.body[position:position] = ast.parse(statement).body


class _MainScript(SourceFileLoader):
    """The finder and the loader of `__main__`."""

    def __init__(self, path: str, code: CodeType) -> None:
        super().__init__("__main__", path)
        self._code = code

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self.path) if name == self.name else None

    def get_code(self, fullname: str) -> CodeType:
        sys.path_importer_cache.pop(self.path, None)
        sys.path.remove(self.path)
        if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
            sys.path.insert(0, os.path.dirname(os.path.realpath(self.path)))
        return self._code


class _LibraryFinder:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                # Another version of the library may lack what is patched, and then runs whole.
                with contextlib.suppress(AttributeError, KeyError, TypeError):
                    PATCHES[name](self._ledger, module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
