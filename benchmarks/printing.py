"""Prints measured figures as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil


def hardware(*distributions: str) -> str:
    names = re.findall(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    versions = [f"{name} {version(name)}" for name in distributions]
    return ", ".join([machine, memory, f"Python {platform.python_version()}", *versions])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def print_sections(sections: Mapping[str, str]) -> None:
    for heading, text in sections.items():
        print(f"## {heading}\n\n{text}\n")
