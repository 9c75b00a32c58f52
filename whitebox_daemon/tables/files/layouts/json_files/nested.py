"""Nested JSON: users, and within each their items.

A user is a key, or an object with an id and a list. An item is a key with its rating, an id, a
pair or an object.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from whitebox_daemon.tables.columns import plain, role_of
from whitebox_daemon.tables.files.layouts.json_files.cursor import is_container, members_of
from whitebox_daemon.tables.files.layouts.json_files.document import (
    Document,
    JsonLayout,
    Native,
    Record,
    choose_among,
)
from whitebox_daemon.tables.files.layouts.layout import natives
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

INNER, ENTRY, VALUE = "inner key", "entry", "value"
_JUDGED_RATINGS = 3000
_HOLE = "\0the ratings\0"


@dataclass(frozen=True)
class Groups:
    """Where a user's id and ratings are. Without a `holder`, they are a member's key and value."""

    owner: str | None = None
    holder: str | None = None

    @property
    def outer(self) -> str:
        """The name of the owner's column, which an entry's own `id` must not take."""
        return self.owner if self.owner and role_of(self.owner) else f"outer {self.owner or 'key'}"

    def entries(self, value: Any) -> Any:
        if self.holder is None:
            return value
        return value.get(self.holder) if isinstance(value, dict) else value

    def records(self, key: str | None, value: Any) -> Iterator[tuple[Record, str | None, Any]]:
        """Each with its entry's key and value. What isn't a list gives one record with no ids."""
        entries = self.entries(value)
        if not is_container(entries):
            yield from [] if entries is None else [({}, None, None)]
            return
        owner = {
            self.outer: value.get(self.owner) if self.owner and isinstance(value, dict) else key
        }
        for inner, entry in members_of(entries):
            record = dict(owner) if inner is None else {**owner, INNER: inner}
            if isinstance(entry, dict):
                record |= {**entry, **owner}
            elif isinstance(entry, list):
                record |= {f"column {at + 1}": each for at, each in enumerate(entry)}
            elif entry is None or entry != entry:
                continue  # A pivot table's empty cell.
            else:
                record[ENTRY if inner is None else VALUE] = entry
            yield record, inner, entry


@dataclass(frozen=True)
class NestedJson(JsonLayout):
    groups: Groups

    @property
    def form(self) -> str:
        return f"nested JSON, {'items then users' if self.chosen.item == 0 else 'users then items'}"

    @property
    def storage(self) -> Storage:
        groups = self.groups
        return self._storage("nested", owner=groups.owner, holder=groups.holder, outer=groups.outer)

    def _records(self, native: bool) -> Iterator[tuple[Record, Native]]:
        groups, dumped = self.groups, self.document.dumped
        depth = 1 + (groups.holder is not None)
        for key, value in self.document.members():
            frame = self._frame(key, value) if native else ""
            for record, inner, entry in groups.records(key, value):
                yield record, (frame, dumped(entry, inner, depth)) if native else ()

    def _frame(self, key: str | None, value: Any) -> str:
        """The member's text, with a NUL in place of its entries."""
        holder, is_object = self.groups.holder, isinstance(self.groups.entries(value), dict)
        hollow = {**value, holder: _HOLE} if holder and isinstance(value, dict) else _HOLE
        hole = self.document.dumped(_HOLE).strip()
        return self.document.dumped(hollow, key).replace(hole, "{\0}" if is_object else "[\0]")

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        members = (
            str(frame).replace("\0", ",".join(str(entry) for _, entry in found))
            for frame, found in groupby(natives(batches), lambda rating: rating[0])
        )
        self.document.write(members, path)


def holder_in(value: Any) -> str | None:
    """The field with the ratings, if the value is an object such as {"user": 7, "items": [...]}."""
    if not isinstance(value, dict):
        return None
    lists: list[str] = [name for name, field in value.items() if is_container(field)]
    named = [name for name in lists if role_of(name) or role_of(plain(name).removesuffix("s"))]
    if len(named) == len(lists) > 1 and len(value) - len(lists) in (1, 2):
        raise WhiteboxError("each user has several lists; export the ratings as one object each")
    if len(named) == 1 and (len(lists) < len(value) or len(value) == 1):
        return named[0]
    return lists[0] if len(lists) == 1 and len(value) == 2 else None


def recognize(document: Document, outline: Any, settings: TableSettings) -> NestedJson:
    members, wanted = list(members_of(outline)), settings.columns
    first: Any = next((value for _, value in members if value), {})
    groups = Groups(holder=holder_in(first))
    if groups.holder and not isinstance(outline, dict):
        fields = [name for name, field in first.items() if not is_container(field)]
        ids = [n for n in fields if n in (wanted.user, wanted.item)]
        ids += [n for n in fields if role_of(n) in ("user", "item")] + fields
        groups = replace(groups, owner=next(iter(ids), None))
    found = (record for member in members for record, _, _ in groups.records(*member) if record)
    records = list(islice(found, _JUDGED_RATINGS))
    if not records:
        raise WhiteboxError("it is JSON, but holds no ratings in arrays or objects; check the path")
    names = {name for record in records for name in record} - {groups.outer}
    inside = {role_of(name) for name in names}
    inside |= {role for role in ("user", "item") if getattr(wanted, role) in names}
    if not inside >= {"user", "item"}:
        given = settings.rows and settings.rows.removesuffix("s")
        is_item = role_of(groups.outer) == "item" or "user" in inside
        is_item |= wanted.item is not None and wanted.item == groups.owner
        outer, inner = (
            ("item", "user") if given == "item" or (is_item and not given) else ("user", "item")
        )
        usual = next((name for name in (INNER, "id") if name in names), None)
        own = getattr(wanted, inner) or (None if inner in inside else usual)
        wanted = replace(wanted, **{outer: groups.outer, inner: own})
    return NestedJson(choose_among(records, wanted), document, groups)
