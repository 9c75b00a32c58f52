"""The Python exceptions in a trial's standard error, as far as the files on disk bear them out.

A message can hold any text, even that of a traceback. So a frame counts only when its file has the
line that the frame quotes, and a type only when the code knows its name.
"""

import builtins
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from whitebox_daemon.execution.failures.source_file import SourceFile

# The margin is that of an exception group, or of a launcher that labels its workers' output.
_FRAME = re.compile(
    r'(?P<margin>[ |]*|\[\w+\]: )  File "(?P<path>.+)", line (?P<line>\d{1,9})(?:, in .*)?'
)
_RAISED = re.compile(r"(?P<type>[A-Za-z_][\w.<>]*)(?:: (?P<message>.*))?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
BUILT_IN_TYPES = frozenset(
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
)

Find = Callable[[Path], SourceFile | None]


@dataclass(frozen=True)
class Frame:
    file: SourceFile
    line: int


@dataclass(frozen=True)
class Raised:
    type: str | None
    """None when the code doesn't have its name."""
    frames: tuple[Frame, ...]
    """Outermost first."""
    message: str
    """Its first line, which may quote the table."""
    goes_deeper: bool
    """It was raised past the last of `frames`, in code that we can't see."""

    @property
    def own_frame(self) -> Frame | None:
        return next((each for each in reversed(self.frames) if not each.file.is_library), None)


def raised_in(stderr: str, find: Find, scripts: Sequence[SourceFile]) -> Iterator[Raised]:
    """In the order that they were printed. `scripts` are the files that the command names."""
    lines = _COLOUR.sub("", stderr).split("\n")
    frames: list[Frame] = []
    margin, goes_deeper = None, False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if match := _FRAME.fullmatch(line):
            margin, number = match["margin"], int(match["line"])
            file = _locate(Path(match["path"]), frames, find)
            quoted = following.removeprefix(margin).strip()
            if file and quoted and file.line(number) == quoted:
                frames.append(Frame(file, number))
                goes_deeper = False
            elif not match["path"].startswith("<frozen importlib"):
                goes_deeper = True
        elif margin is not None and not line.startswith(f"{margin} "):
            if match := _RAISED.fullmatch(line.removeprefix(margin)):
                name = _known_type(match["type"], frames, scripts, find)
                if name or frames:
                    yield Raised(name, tuple(frames), match["message"] or "", goes_deeper)
            frames, margin = [], None


def _locate(path: Path, callers: Sequence[Frame], find: Find) -> SourceFile | None:
    """Compiled modules give their source's path from the folder that they are installed in."""
    folders = callers[-1].file.path.parents if callers and not path.is_absolute() else ()
    return next(filter(None, map(find, [path, *(each / path for each in folders)])), None)


def _known_type(
    name: str, frames: Sequence[Frame], scripts: Sequence[SourceFile], find: Find
) -> str | None:
    if name in BUILT_IN_TYPES:
        return name
    *module, bare = name.split(".")
    files = [*(frame.file for frame in frames), *scripts]
    homes = [find(Path(*module).with_suffix(".py"))] if module and all(module) else []
    definition = re.compile(rf"\bclass {re.escape(bare)}\b")
    if bare and any(file and definition.search(file.text) for file in (*files, *homes)):
        return bare
    # A library's types may be compiled, or defined in a file that the traceback doesn't pass.
    if not (frames and module and bare.lstrip("_")[:1].isupper()) or any(homes):
        return None
    is_installed = module[0] in sys.stdlib_module_names or any(
        file.has_word(module[0]) for file in files
    )
    is_own = find(Path(f"{module[0]}.py")) or find(Path(module[0], "__init__.py"))
    return name if is_installed and not is_own else None
