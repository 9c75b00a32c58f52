"""Writes measured figures into a page of docs/, between its markers."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

DOCS = Path(__file__).resolve().parent.parent / "docs"


def hardware(*distributions: str) -> str:
    names = re.findall(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    versions = [f"{name} {version(name)}" for name in distributions]
    return ", ".join([machine, memory, f"Python {platform.python_version()}", *versions])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fill(page: Path, sections: Mapping[str, str]) -> None:
    """Replace what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    text = page.read_text()
    for name, section in sections.items():
        before, opening, rest = text.partition(f"<!-- {name} -->")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise ValueError(f"{page} has no markers for {name}")
        text = f"{before}{opening}\n{section}\n{closing}{after}"
    page.write_text(text)
