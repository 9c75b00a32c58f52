"""Memory that a job asked for and was refused. It never shows in a peak, and is still needed."""

import re
import resource
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.execution.memory.host import total_bytes
from whitebox_daemon.values.resources import MEMORY
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.units import format_size, parse_size

# As NumPy, R, PyTorch, Rust and Arrow say it.
_SIZED = re.compile(
    r"(?:Unable to allocate|cannot allocate vector of size) "
    r"(?P<number>\d+\.?\d*) (?P<unit>[KMGTPE])"
    r"|(?:you tried to allocate|memory allocation of|alloc of size) (?P<bytes>\d{1,20})\b"
)
_UNSIZED = re.compile(r"^MemoryError\b|std::bad_alloc|array is too big|\[Errno 12\]", re.M)
_OWN_LIMIT = re.compile(r"ulimit|prlimit|RLIMIT_|raise MemoryError")
_STRICT_OVERCOMMIT = "2"
_CLAUSE = "it asked for at least {} of memory at once, and was refused"
# More than any machine has, and few enough digits to print.
_MOST_BYTES = 1 << 60


def refusal_clause(complaint: str, code: Iterable[str]) -> str | None:
    """`complaint` is the job's last error, and `code` the text that led to it."""
    if match := _SIZED.search(complaint):
        unit = 1024 ** ("KMGTPE".index(match["unit"]) + 1) if match["unit"] else 1
        size_bytes = float(match["number"] or match["bytes"]) * unit
    elif _UNSIZED.search(complaint) and _has_no_limit() and not any(map(_OWN_LIMIT.search, code)):
        # Linux then refuses only a request for more than the machine has.
        size_bytes = total_bytes()
    else:
        return None
    return _CLAUSE.format(format_size(min(size_bytes, _MOST_BYTES)))


def as_out_of_memory(trial: Trial, cap_bytes: int) -> Trial:
    """A trial that was refused more than the cap is like one that was killed at that size."""
    match = re.search(_CLAUSE.format(r"([\d.,]+ \w+)"), trial.error or "")
    size_bytes = parse_size(match[1].replace(",", "")) if match else 0
    if size_bytes <= cap_bytes:
        return trial
    used = {**trial.used, MEMORY: max(size_bytes, trial.peak_bytes)}
    return replace(trial, outcome="out_of_memory", used=used)


def _has_no_limit() -> bool:
    limits = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    policy = Path("/proc/sys/vm/overcommit_memory")
    is_strict = policy.exists() and policy.read_text().strip() == _STRICT_OVERCOMMIT
    return not is_strict and all(each == resource.RLIM_INFINITY for each in limits)
