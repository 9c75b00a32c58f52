"""From a file to its format, and to how much of it is ready to be read."""

import re
import time
from dataclasses import dataclass, replace

from whitebox_daemon.tables.columns import plain
from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.tables.files.format import Format
from whitebox_daemon.tables.files.layouts.layout import Layout
from whitebox_daemon.tables.files.layouts.sheet import Sheet
from whitebox_daemon.tables.files.parts import Part, look_at
from whitebox_daemon.tables.files.structure import find_structure, split_head
from whitebox_daemon.tables.files.text import TextFile, recognize_text, zip_members
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

STILL_SECONDS = 2.0
_JSON = re.compile(r"""\s*([\[{]|\[?\s*\{\s*["'].*:.*|\[\s*\[.*)\s*""")
_JSON_START = re.compile(
    r"""\s*(?:\[\s*\]|\{\s*\})\s*\Z|((?:.*\n){0,3}?)\s*(?:\[\s*[\[{]|(\{)\s*")"""
)
"""Its groups are any title, and the brace of an object."""
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_IN_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}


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
        magic = file.read(4)
    members = zip_members(part.path) if magic == b"PK\x03\x04" else []
    if magic == b"PAR1":
        from whitebox_daemon.tables.files.parquet import Parquet

        return Ready(part, Parquet.recognize(part.path, settings.columns), part.size)
    if members and all(name.endswith(".npy") for name in members):
        from whitebox_daemon.tables.files.layouts import npz

        return Ready(part, npz.recognize(part.path, part.size, settings), part.size)
    if magic == _OLD_WORKBOOK or not _IN_A_WORKBOOK.isdisjoint(members):
        from whitebox_daemon.tables.files.layouts.workbook import find_sheet

        name, sheet = find_sheet(part.path, settings.sheet)
        text = TextFile(part.path, "workbook", name, "utf-8", False, "\n", sheet)
        return _by_lines(part, text, replace(settings, separator=settings.separator or ","), model)
    text = recognize_text(part.path, part.size, settings.encoding)
    with text.open(0, part.size) as stream:
        start = _JSON_START.match(stream.read(4096))
    if start:
        from whitebox_daemon.tables.files.layouts.json_files import shapes

        objects = shapes.first_objects(text, part.size) if start[2] else []
        if not shapes.is_one_rating_a_line(objects, settings.columns):
            found = shapes.recognize(text, part.size, start[1] or "", len(objects) > 1, settings)
            return Ready(part, found, part.size) if found else None
    return _by_lines(part, text, settings, model)


def _by_lines(
    part: Part, text: TextFile, settings: TableSettings, model: Format | None
) -> Ready | None:
    stop = part.size if text.packing else text.last_line_end(part.size)
    if stop < part.size and _stays_still(part):
        stop = part.size
    lines = text.head(stop)
    if not "".join(lines).strip():
        return None
    for at, line in enumerate(lines):
        if "%matrixmarket" in line.lower():
            from whitebox_daemon.tables.files.layouts import matrix_market

            return Ready(part, matrix_market.recognize(text, lines, at, settings), stop)
    if any(map(_JSON.fullmatch, lines[:5])):
        from whitebox_daemon.tables.files.jsonlines import JsonLines

        return Ready(part, JsonLines.recognize(text, lines, settings.columns), stop)
    return Ready(part, _delimited(text, lines, settings, model), stop)


def _delimited(
    text: TextFile, lines: list[str], settings: TableSettings, model: Format | None
) -> Format:
    """A later part is read as the first is, since it may be too short to tell."""
    kind = Delimited if text.sheet is None else Sheet
    if isinstance(model, Delimited):
        structure, settings = model.structure, replace(settings, layout="ratings")
        if structure.has_header and tuple(lines[: len(structure.top)]) == structure.top:
            return kind(text, structure)
        if not structure.has_header:
            settings = replace(settings, separator=structure.separator)
    elif isinstance(model, Layout):
        settings = model.for_later_parts(settings)
    head = split_head(lines, settings)
    is_set = settings.layout or settings.rows or settings.unrated
    if settings.layout != "ratings" and (is_set or not head.has_plain_ratings()):
        from whitebox_daemon.tables.files.layouts.in_text import find_layout

        if found := find_layout(text, head, settings):
            return found
    return kind(text, find_structure(head, settings))


def _stays_still(part: Part) -> bool:
    age_seconds = max(0.0, time.time() - part.modified_ns / 1e9)
    deadline = time.monotonic() + STILL_SECONDS - age_seconds
    while (still := look_at(part.path) == part) and time.monotonic() < deadline:
        time.sleep(0.02)
    return still


def _matched(ready: Ready, first: Ready) -> Ready:
    own, model = ready.format, first.format
    if isinstance(model, Layout) and not model.can_be_parts:
        raise WhiteboxError(
            f"{first.part.path} has row numbers for ids, so it can't be joined with "
            f"{ready.part.path}; give one file"
        )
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
