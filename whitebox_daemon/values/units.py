"""Sizes and durations, as people write and read them."""

import math
import re

from whitebox_daemon.values.errors import WhiteboxError

_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?)"
_PREFIXES = "kmgtpe"
_SIZE = re.compile(rf"{_NUMBER}\s*((?i:[{_PREFIXES}](?:ib?|b)|b)|[kMGTPE]|[eE]\+?1?\d)", re.ASCII)
"""A lone letter counts only in the case that Kubernetes gives it: there, `500m` is half a byte."""
_DURATION_PART = re.compile(rf"{_NUMBER}\s*(ms|s|m|h|d|w)\s*", re.IGNORECASE | re.ASCII)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_size(text: str) -> int:
    """Bytes in `512MiB` or `8GB`, or in Kubernetes' `512Mi`, `8G` or `8e9`."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise WhiteboxError(f"{text!r} is not a size; write it like 512MiB, 8GiB, 8Gi or 8GB")
    number, unit = match[1], match[2].lower()
    if unit[-1].isdigit():
        return round(float(number + unit))
    return round(
        float(number) * math.pow(1024 if "i" in unit else 1000, _PREFIXES.find(unit[0]) + 1)
    )


def parse_duration(text: str) -> float:
    """Seconds in `2s`, `30m` or `1h30m`."""
    parts = _DURATION_PART.findall(text)
    if not parts or _DURATION_PART.sub("", text.strip()):
        raise WhiteboxError(f"{text!r} is not a duration; write it like 2s, 30m, 1h30m or 7d")
    return sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)


def format_size(size_bytes: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size_bytes < 999.5 or unit == "TiB":
            break
        size_bytes /= 1024
    return f"{size_bytes:.3g} {unit}" if size_bytes < 999.5 else f"{size_bytes:,.0f} {unit}"


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.2f}s" if seconds < 1 else f"{seconds:.1f}s"
    for large, small in (("m", "s"), ("h", "m"), ("d", "h")):
        steps = round(seconds / _SECONDS[small])
        whole, rest = divmod(steps, int(_SECONDS[large] / _SECONDS[small]))
        if whole < {"m": 60, "h": 24, "d": whole + 1}[large]:
            break
    return f"{whole}{large}{rest}{small}" if rest else f"{whole}{large}"
