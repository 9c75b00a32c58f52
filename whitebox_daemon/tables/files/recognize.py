"""From a file to its format, and to how much of it is ready to be read."""

import re
import time
from dataclasses import dataclass, replace

from whitebox_daemon.tables.columns import plain
from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.tables.files.format import Format
from whitebox_daemon.tables.files.parts import Part, look_at
from whitebox_daemon.tables.files.structure import find_structure
from whitebox_daemon.tables.files.text import recognize_text
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

STILL_SECONDS = 2.0
_JSON = re.compile(r"""\s*([\[{]|\[?\s*\{\s*["'].*:.*|\[\s*\[.*)\s*""")


@dataclass(frozen=True)
class Ready:
    part: Part
    format: Format
    stop: int
    """The file's size, less a last line that is still being written."""


def recognize(part: Part, settings: TableSettings, first: Ready | None) -> Ready | None:
    """None for a file with nothing in it yet. `first` is the table's first part, if another."""
    try:
        ready = _recognize(part, settings, first.format if first else None)
    except WhiteboxError as error:
        named = str(error).startswith(str(part.path))
        raise (error if named else WhiteboxError(f"{part.path}: {error}")) from None
    return _matched(ready, first) if ready and first else ready


def _recognize(part: Part, settings: TableSettings, model: Format | None) -> Ready | None:
    with part.path.open("rb") as file:
        if file.read(4) == b"PAR1":
            from whitebox_daemon.tables.files.parquet import Parquet

            return Ready(part, Parquet.recognize(part.path, settings.columns), part.size)
    text = recognize_text(part.path, part.size, settings.encoding)
    stop = part.size if text.packing else text.last_line_end(part.size)
    if stop < part.size and _stays_still(part):
        stop = part.size
    lines = text.head(stop)
    if not "".join(lines).strip():
        return None
    if isinstance(model, Delimited):
        structure = model.structure
        if structure.has_header and tuple(lines[: len(structure.top)]) == structure.top:
            return Ready(part, Delimited(text, structure), stop)
        if not structure.has_header:
            settings = replace(settings, separator=structure.separator)
    if any(map(_JSON.fullmatch, lines[:5])):
        from whitebox_daemon.tables.files.jsonlines import JsonLines

        return Ready(part, JsonLines.recognize(text, lines, settings.columns), stop)
    return Ready(part, Delimited(text, find_structure(lines, settings)), stop)


def _stays_still(part: Part) -> bool:
    age_seconds = max(0.0, time.time() - part.modified_ns / 1e9)
    deadline = time.monotonic() + STILL_SECONDS - age_seconds
    while (still := look_at(part.path) == part) and time.monotonic() < deadline:
        time.sleep(0.02)
    return still


def _matched(ready: Ready, first: Ready) -> Ready:
    own, model = ready.format, first.format
    if isinstance(own, Delimited) and isinstance(model, Delimited) and not own.structure.has_header:
        # `split` leaves the header in the first part only.
        if len(own.chosen.names) == len(model.chosen.names):
            structure = replace(own.structure, chosen=model.chosen)
            return replace(ready, format=replace(own, structure=structure))
    elif type(own) is type(model) and _roles(own) == _roles(model):
        return ready
    raise WhiteboxError(
        f"{ready.part.path} has other columns than {first.part.path}; "
        "give a file, or a glob that matches the ratings only"
    )


def _roles(found: Format) -> list[str]:
    named = found.chosen.described()
    return [plain(named[role] or "") for role in ("user", "item", "rating")]
