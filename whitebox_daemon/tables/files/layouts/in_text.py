"""Which layout a file of delimited text has."""

from whitebox_daemon.tables.files.layouts import blocks, lists, pivot
from whitebox_daemon.tables.files.layouts.grid import find_grid
from whitebox_daemon.tables.files.layouts.lines import LineLayout
from whitebox_daemon.tables.files.structure import Head
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError


def find_layout(text: TextFile, head: Head, settings: TableSettings) -> LineLayout | None:
    """None for one rating a row."""
    given, has_columns = settings.layout, settings.columns.item is not None
    found: LineLayout | None = None
    if given in (None, "blocks"):
        found = blocks.recognize(text, head, settings)
    if not found and (given == "pivot" or not (given or has_columns)):
        grid = find_grid(head, settings)
        if grid and (given or grid.is_pivot()):
            found = pivot.recognize(text, head, grid, settings)
    if not found and given in (None, "lists"):
        found = lists.recognize(text, head, settings)
    if given and not found:
        raise WhiteboxError(f"layout: its first lines don't fit {given}; check `separator`")
    if not found and (settings.rows or settings.unrated):
        raise WhiteboxError(
            "it looks like one rating a row; leave out `rows` and `unrated`, or set `layout`"
        )
    if found and has_columns and not given:
        raise WhiteboxError(
            f"it looks like {found.name}, which `columns` would misread; "
            "leave `columns` out, or if each line is one rating, set `layout` to ratings"
        )
    return found
