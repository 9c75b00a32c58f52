"""Why a trial didn't finish, in words that hold no value of the table.

A job can print any row in any form, so nothing that it prints is passed on for looking harmless.
Its standard error only chooses among words that stand in its code, its command or this file.
"""

import errno
import functools
import os
import re
import shutil
import signal
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from whitebox_daemon import worker
from whitebox_daemon.execution.failures.refused_memory import refusal_clause
from whitebox_daemon.execution.failures.source_file import SourceFile
from whitebox_daemon.execution.failures.tracebacks import BUILT_IN_TYPES, Frame, Raised, raised_in
from whitebox_daemon.execution.process import Finished
from whitebox_daemon.values.workload import Workload

_GAP = "..."
_MESSAGE_CHARACTERS = 300
# What a traceback calls the program of `python -c`.
_INLINE = Path("<string>")
_WITHHELD = "the rest of its message is left out, since it may quote the table"
_SYSTEM_PHRASES = (*map(os.strerror, errno.errorcode), "command not found", "can't open file")
# Compiled into Python, NumPy and pandas, so no source file has them.
_COMPILED_PHRASES = (
    *("division by zero", "float division", "index out of range", "is out of bounds"),
    *("could not convert string to float", "invalid literal for int()", "codec can't decode"),
    *("too many values to unpack", "not enough values to unpack", "Error tokenizing data"),
    *("No module named", "is not defined", "has no attribute", "unexpected keyword argument"),
    *("unsupported operand type", "invalid syntax", "Buffer dtype mismatch", "array is too big"),
)
_HINTS = {
    ("binary incompatibility", "multiarray failed to import", "compiled using NumPy 1"): (
        "a library was built for another version of NumPy, so install versions that match"
    ),
    ("in parse_line",): (
        "Surprise's own reader can't read ids that hold its separator, so load them with pandas"
    ),
}
_SANDBOX_HINTS = {
    ("Read-only file system",): "in the sandbox: add that folder to its output folders",
    ("Connection refused", "Network is unreachable", "name resolution", "ConnectionError"): (
        "in the sandbox: a trial can't reach any server, so skip that step when WHITEBOX_TRIAL=1"
    ),
}
# A shell, or the sandbox, reports its child's signal as this plus the signal's number.
_SIGNAL_BASE = 128
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_FOREIGN_TYPE = re.compile(r'^(Exception in thread "main" )?([\w.]*(?:Error|Exception))\b', re.M)
_JAVASCRIPT_TYPES = ("Error", "RangeError")


def explain_failure(workload: Workload, finished: Finished) -> str | None:
    if finished.outcome != "failed" or not finished.exit_code:
        return finished.error  # We stopped it, so these words are ours.
    failure = _Failure(workload, finished)
    cause = failure.cause(finished.exit_code)
    return "; ".join(filter(None, [cause, failure.hint() or _what_to_try(workload, cause)]))


def _what_to_try(workload: Workload, cause: str) -> str | None:
    if not workload.script:
        return None
    if "No module named" in cause or "command not found" in cause:
        return "give the job's own interpreter in its command, and its PATH or PYTHONPATH in env"
    return "run the job by hand to read it all" if cause.endswith(_WITHHELD) else None


def lacks_something(workload: Workload, finished: Finished) -> bool:
    """Whether it failed for want of a module, a permission or the network, whatever its table."""
    return finished.outcome == "failed" and _Failure(workload, finished).hint() is not None


class _Failure:
    def __init__(self, workload: Workload, finished: Finished) -> None:
        self._workload, self._stderr = workload, finished.stderr
        self._folder = folder = workload.folder or Path.cwd()
        self._command = workload.script.command if workload.script else (workload.interpreter,)
        started = time.time() - finished.wall_seconds

        @functools.cache
        def find(path: Path) -> SourceFile | None:
            if path == _INLINE and "-c" in self._command[:-1]:
                return SourceFile(path, self._command[self._command.index("-c") + 1])
            return SourceFile.read(folder / path, started)

        words = (word for each in self._command for word in (each, *each.split()))
        named = filter(None, map(find, map(Path, dict.fromkeys(words))))
        self._scripts = [file for file in named if "\0" not in file.text]
        raised = list(raised_in(finished.stderr, find, self._scripts))
        self._raised = [each for each in raised if each.frames] or raised[:1]

    def cause(self, code: int) -> str:
        number = -code if code < 0 else code - _SIGNAL_BASE
        if code < 0 or number in _CRASHES:
            text = f"it died of signal {number} ({signal.strsignal(number)})"
        else:
            text = self._exceptions() if self._raised else self._launch_error() or self._exit(code)
        refusal = self._refusal()
        return f"{text.removesuffix(f'; {_WITHHELD}')}; {refusal}" if refusal else text

    def hint(self) -> str | None:
        script = self._workload.script
        hints = _HINTS | (_SANDBOX_HINTS if script and script.sandbox else {})
        found = (hint for signs, hint in hints.items() if any(s in self._stderr for s in signs))
        return next(found, None)

    def _refusal(self) -> str | None:
        complaints = [f"{each.type}: {each.message}" for each in self._raised[-2:]]
        frames = [frame for each in self._raised for frame in each.frames]
        own = [*self._scripts, *(frame.file for frame in frames if not frame.file.is_library)]
        lines = (frame.file.line(frame.line) for frame in frames)
        code = [*self._command, *lines, *(file.text for file in own)]
        return refusal_clause("\n".join(complaints) or self._stderr, code)

    def _exceptions(self) -> str:
        """The last, and the one in the job's code that led to it, as in a child process."""
        *earlier, last = self._raised
        causes = [each for each in earlier if each.own_frame not in (None, last.own_frame)]
        text = ", after ".join(map(self._exception, [last, *causes[-1:]]))
        is_whole = self._message(last) == last.message
        return text if is_whole else f"{text}; {_WITHHELD}"

    def _exception(self, raised: Raised) -> str:
        text = ": ".join(filter(None, [raised.type or "an exception", self._message(raised)]))
        frames = dict.fromkeys(filter(None, [raised.own_frame, *raised.frames[-1:]]))
        places = ", raised in ".join(map(self._place, frames))
        return f"{text} (at {places})" if places else text

    def _place(self, frame: Frame) -> str:
        return f"{frame.file.name_from(self._folder)}:{frame.line}"

    def _message(self, raised: Raised) -> str:
        if _is_about_imports(raised):
            return _one_line(raised.message)
        frames = dict.fromkeys(raised.frames)
        words = {word for frame in frames for word in frame.file.words_at(frame.line)}
        known = [*words, *self._command, *_SYSTEM_PHRASES, *_COMPILED_PHRASES]
        return _known_parts(raised.message, known)

    def _launch_error(self) -> str | None:
        """The job never ran, and the supervisor or bubblewrap says why."""
        line, script = self._stderr.strip(), self._workload.script
        paths = [self._command[0], self._folder, *(script.output_folders if script else ())]
        if "\n" in line:
            return None
        if line.startswith("can't run "):
            phrases = ["can't run in ", "can't run "]
        elif line.startswith("bwrap: ") and (program := shutil.which("bwrap")):
            compiled = re.findall(rb"[ -~]{4,}", Path(program).read_bytes())
            phrases = [piece for each in compiled for piece in re.split(r"%\w", each.decode())]
        else:
            return None
        named = (f"{path}: " for path in paths)
        return _known_parts(line, ["bwrap: ", *phrases, *named, *_SYSTEM_PHRASES])

    def _exit(self, code: int) -> str:
        """For `sys.exit`, and for other languages than Python."""
        text, last = f"it exited with code {code}", self._stderr.strip().rpartition("\n")[2]
        if not last:
            return text
        said = re.compile(rf"""(exit|die|echo|print|stop|error)\W*["']{re.escape(last)}["'\\]""")
        if any(said.search(file.text) for file in self._scripts):
            return f"{text}: {_one_line(last)}"
        phrases = [each for each in _SYSTEM_PHRASES if each in self._stderr]
        frame = self._foreign_frame()
        # An interpreter that can't find the script, or its module, names it.
        named = [text for word in self._command for text in (f" {word}", str(self._folder / word))]
        message = _known_parts(last, [*named, *phrases, "No module named"])
        if not any(each in message for each in (*phrases, "No module named")):
            message = max(phrases, key=len, default="")
        details = [self._foreign_type() if frame else None, message]
        text = ": ".join(filter(None, [text, *details]))
        return f"{text}{f' (at {self._place(frame)})' if frame else ''}; {_WITHHELD}"

    def _foreign_frame(self) -> Frame | None:
        """Most languages write a place as `train.js:12` or `train.pl line 12`."""
        for file in self._scripts:
            place = rf"\b{re.escape(file.path.name)}(?::|:? line )(\d{{1,9}})\b(?!: \w*Warning)"
            for number in map(int, re.findall(place, self._stderr)):
                if file.line(number):
                    return Frame(file, number)
        return None

    def _foreign_type(self) -> str | None:
        for by_java, name in _FOREIGN_TYPE.findall(self._stderr):
            is_standard = name in (*BUILT_IN_TYPES, *_JAVASCRIPT_TYPES) or (
                by_java and name.startswith("java.")
            )
            if is_standard or any(file.has_word(name) for file in self._scripts):
                return str(name)
        return None


def _is_about_imports(raised: Raised) -> bool:
    """Python's own complaint at an `import` statement, or anything that stops the worker while it
    imports its libraries, which is before it is told where the sample is.
    """
    if not raised.frames:
        return False
    first, last = raised.frames[0], raised.frames[-1]
    if first.file.path.parent == Path(worker.__file__).parent:
        return any("import_libraries(" in each.file.line(each.line) for each in raised.frames)
    is_import_error = raised.type in ("ImportError", "ModuleNotFoundError")
    return is_import_error and not raised.goes_deeper and last.file.only_imports_at(last.line)


def _known_parts(message: str, known: Sequence[str]) -> str:
    """`message` with a gap for all that isn't `known`. Short texts could spell out a value between
    them, so one that is no phrase or path counts only as the whole message, or whole in quotes.
    """
    worded = [each for each in known if re.search(r"[^\W\d]", each)]
    phrases = (each for each in worded if re.search(r"[^\W\d]{2}", each) and _is_phrase(each))
    quoted = (f"{mark}{each}{mark}" for each in worded for mark in "'\"")
    whole = [message] if message in worded else []
    pieces = re.split(f"({_any_of([*whole, *phrases, *quoted], message)})", message)
    gaps = (each if re.fullmatch(r"[ :,]{0,2}", each) else f" {_GAP} " for each in pieces[::2])
    kept = "".join(gap + each for gap, each in zip(gaps, [*pieces[1::2], ""], strict=True))
    return _one_line(kept) if pieces[1:] else ""


def _is_phrase(text: str) -> bool:
    return " " in text or "/" in text


def _any_of(texts: Iterable[str], message: str) -> str:
    """A pattern that prefers the longest, and matches nothing if none is in `message`."""
    found = sorted({each for each in texts if each in message}, key=len, reverse=True)
    return "|".join(map(re.escape, found)) or "(?!)"


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:_MESSAGE_CHARACTERS]
