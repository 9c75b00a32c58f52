"""Which columns hold the user, the item, the rating and the time."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from whitebox_daemon.tables.contents import (
    DAY,
    Row,
    hold_cells,
    holds_grades,
    holds_numeric_times,
    is_date,
    is_number,
    is_time,
    mostly,
    seldom_repeats,
    values_at,
)
from whitebox_daemon.tables.settings import NO_COLUMN, Columns
from whitebox_daemon.values.errors import WhiteboxError

_LARGEST = str(2**63 - 1)
WHOLE_NUMBER = r"-?(?:\d{{1,18}}|{}|{})".format(
    _LARGEST,
    "|".join(
        rf"{_LARGEST[:at]}[0-{int(digit) - 1}]\d{{{18 - at}}}"
        for at, digit in enumerate(_LARGEST)
        if digit != "0"
    ),
)
"""The pattern of a whole number that fits 64 bits. SQL engines fail on casting any other."""

MAX_ID_BYTES = 1024
FAULTS = {
    "user": "the user id is missing or over 1 KiB",
    "item": "the item id is missing or over 1 KiB",
    "rating": "the rating is not a number",
}

NAME_THE_IDS = "set `columns` to the user's and the item's, such as user=1,item=3"
_ID_ENDINGS = ("id", "uuid", "idx", "index", "key", "no", "number", "code", "")


def _ids(*groups: str) -> list[str]:
    ids = [stem + end for group in groups for end in _ID_ENDINGS for stem in group.split()]
    return ids + [f"{stem}name" for group in groups for stem in group.split()]


# Likeliest first, in lower case and without punctuation.
_USUAL_NAMES = {
    "user": _ids(
        "user",
        "customer reviewer member visitor client account profile person reader listener viewer",
        "player subscriber shopper cust usr users uid u session",
    ),
    "item": _ids(
        "item",
        "movie book product track song film anime game business article recipe joke video",
        "sku isbn asin parentasin artist album offer content venue place location hotel beer app",
        "course news show stock prod items iid mid pid title i",
    ),
    "rating": "rating ratings bookrating userrating movierating starrating score stars overall "  # noqa: SIM905
    "rate weight playcount plays count listencount value preference relevance confidence grade "
    "vote label strength quantity clicks views hours r".split(),
    "timestamp": "timestamp unixreviewtime unixtime unixtimestamp ratedat createdat eventtime "  # noqa: SIM905
    "ts tstamp time datetime date epoch created reviewtime updatedat tdat when".split(),
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names}
_TELLING_ENDINGS = {"rating": ("rating", "score"), "timestamp": ("timestamp", "date", "edat")}
_WIDE = 5
"""One rating a row seldom takes more columns of small numbers than this."""
_ROW_LABELS = {"", "id", "index", "row", "rowid", "unnamed0", "indexlevel0"}


@dataclass(frozen=True)
class Chosen:
    """Positions, counted from 0, among `names`."""

    names: tuple[str, ...]
    user: int
    item: int
    rating: int | None
    timestamp: int | None
    doubted: dict[str, bool] = field(default_factory=dict, compare=False)
    """Ids that were taken by position alone, and whether each column starts out like stars."""

    def __repr__(self) -> str:
        """Safe to store. The names are somebody's ids if a row was taken for the header."""
        digest = hashlib.sha256(ascii(self.names).encode()).hexdigest()[:16]
        return f"Chosen({digest}, {self.positions()})"

    def positions(self, timestamps: bool = True) -> dict[str, int]:
        roles = {"user": self.user, "item": self.item, "rating": self.rating}
        roles["timestamp"] = self.timestamp if timestamps else None
        return {role: position for role, position in roles.items() if position is not None}

    def described(self) -> dict[str, str | None]:
        found = {role: self.names[position] for role, position in self.positions().items()}
        return {role: found.get(role) for role in _USUAL_NAMES}


def plain(name: str) -> str:
    """`User-ID`, `user_id` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)$", "", name.casefold()))


def role_of(name: str) -> str | None:
    """The role that a column of this name usually has."""
    return _ROLES.get(plain(name))


def known_names(row: Sequence[str], wanted: Columns) -> int:
    """How many roles the row would name, if it were a header."""
    names = {plain(name) for name in row}
    return sum(
        not names.isdisjoint([*_USUAL_NAMES[role], *([plain(own)] if isinstance(own, str) else [])])
        for role, own in asdict(wanted).items()
    )


def choose_columns(
    names: Sequence[str], rows: Sequence[Row], wanted: Columns, *, named: bool = True
) -> Chosen:
    """Take the user's choice, then the usual names, then what is left in order."""
    plain_names = [plain(name) for name in names]
    found = {
        role: _position(role, own, names) for role, own in asdict(wanted).items() if own is not None
    }
    for role, usual in _USUAL_NAMES.items():
        endings = _TELLING_ENDINGS.get(role, ())
        matches = [at for name in usual for at, own in enumerate(plain_names) if own == name]
        matches += [at for at, name in enumerate(plain_names) if name.endswith(endings)]
        for at in matches:
            if at not in found.values() and not (role == "rating" and mostly(is_time, rows, at)):
                found.setdefault(role, at)

    spare = [at for at in range(len(names)) if at not in found.values()]
    labels = [at for at in spare if named and plain_names[at] in _ROW_LABELS]
    missing = [role for role in ("user", "item") if role not in found]
    if len(spare) - len(labels) >= len(missing):
        spare = [at for at in spare if at not in labels]
    is_rated = found.get("rating") is not None
    if missing:
        spare = _ids_first(rows, spare, len(missing))
    found.update(zip(missing, spare, strict=False))
    user, item = found.get("user"), found.get("item")
    if user is None or item is None or user == item:
        raise WhiteboxError("found no user and item columns; name two different ones in `columns`")

    for role, at in (("user", user), ("item", item)):
        if getattr(wanted, role) is None and mostly(is_date, rows, at):
            raise _times_as_ids(at)
        if getattr(wanted, role) is None and mostly(_is_list, rows, at):
            raise WhiteboxError(
                f"column {at + 1} seems to hold lists, not ids; "
                f"keep only each user and a plain list of their items, or {NAME_THE_IDS}"
            )
    if missing and (not is_rated or len(names) > _WIDE):
        cells = spare[len(missing) - 1 :]
        _refuse_a_pivot(rows, item if user in cells else user, cells, named)

    spare = spare[len(missing) :]
    times = [at for at in spare if mostly(is_time, rows, at) and not plain_names[at].endswith("id")]
    # Only the column that follows the ids can be an unnamed rating; a later number is a feature.
    rest = [at for at in spare if at not in times and at > min(user, item)][:1]
    numbers = [at for at in rest if mostly(is_number, rows, at) and plain_names[at][-2:] != "id"]
    rating = found.get("rating", next(iter(numbers), None))
    timestamp = found.get("timestamp", next(iter(times), None))
    # Two ids and then stars are what they seem, and so are two columns alone.
    is_plain = is_rated or not spare or (rating is not None and holds_grades(rows, rating))
    doubted = {r: holds_grades(rows, {"user": user, "item": item}[r]) for r in missing}
    return Chosen(tuple(names), user, item, rating, timestamp, {} if is_plain else doubted)


def _ids_first(rows: Sequence[Row], spare: list[int], needed: int) -> list[int]:
    """A time is never an id. The columns after one are taken only if that leaves no choice."""
    first, later = spare[:needed], spare[needed:]
    if dates := [at for at in first if mostly(is_date, rows, at)]:
        others = [at for at in spare if not mostly(is_date, rows, at)]
        if len(others) < needed or not all(holds_grades(rows, at) for at in others[needed:]):
            raise _times_as_ids(dates[0])
        return others + [at for at in spare if at not in others]
    # A number after a large id may be a count of plays. Text there is likelier the real item.
    is_text_next = later and not mostly(is_number, rows, later[0])
    least_span = min(DAY / 100 * len(rows), DAY) if is_text_next else 7 * DAY
    times = [at for at in first if holds_numeric_times(rows, at, least_span)]
    has_other_id = later and not holds_grades(rows, later[0])
    has_other_time = any(
        mostly(is_date, rows, at) or (mostly(is_number, rows, at) and mostly(is_time, rows, at))
        for at in later[:2]
    )
    if len(times) == 1 and has_other_id and not has_other_time:
        raise _times_as_ids(times[0])
    return spare


def _is_list(text: str) -> bool:
    return text[0] + text[-1] == "[]" and "," in text


def _times_as_ids(position: int) -> WhiteboxError:
    return WhiteboxError(f"column {position + 1} seems to hold times, not ids; {NAME_THE_IDS}")


def _refuse_a_pivot(rows: Sequence[Row], labels: int, cells: list[int], named: bool) -> None:
    if len(cells) < (3 if named else _WIDE):
        return
    is_matrix = len(cells) > _WIDE and hold_cells(rows, [labels, *cells])
    if is_matrix or (seldom_repeats(values_at(rows, labels)) and hold_cells(rows, cells)):
        raise WhiteboxError(
            "it looks like a pivot table, with a column for each item or user; if it is, save it "
            f"as CSV and set `layout` to pivot, and if each row is one rating, {NAME_THE_IDS}"
        )


def _position(role: str, wanted: str | int, names: Sequence[str]) -> int | None:
    text = str(wanted)
    if isinstance(wanted, str):
        for spell in (str, plain):
            if spell(text) in (spellings := [spell(name) for name in names]):
                return spellings.index(spell(text))
    if text.lower() == NO_COLUMN:
        return None
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    # The names are not listed: in a file without a header, they could be somebody's ids.
    raise WhiteboxError(
        f"columns.{role}: there is no column {text!r}; "
        f"give a name from the header, or a position from 1 to {len(names)}"
    )
