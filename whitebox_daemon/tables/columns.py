"""Which columns hold the user, the item, the rating and the time."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from whitebox_daemon.tables.settings import NO_COLUMN, Columns
from whitebox_daemon.values.errors import WhiteboxError

NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE](?:-\d{1,3}|\+?\d{1,2}))?"
GROUPED_NUMBER = r"[+-]?\d{1,3}(?:[.,' \xa0]\d{3})+(?:[.,]\d+)?"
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
EARLIEST_SECONDS = 1e8
"""1973. Smaller numbers are ratings, counts or placeholders, not times."""

MAX_ID_BYTES = 1024
FAULTS = {
    "user": "the user id is missing or over 1 KiB",
    "item": "the item id is missing or over 1 KiB",
    "rating": "the rating is not a number",
}

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d\d:\d\d|[a-z]{3}\W.*\d{4}|\d\W[a-z]{3}\W\d")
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
_TELLING_ENDINGS = {"rating": ("rating", "score"), "timestamp": ("timestamp", "date", "edat")}
_ROW_LABELS = {"", "id", "index", "row", "rowid", "unnamed0", "indexlevel0"}


@dataclass(frozen=True)
class Chosen:
    """Positions, counted from 0, among `names`."""

    names: tuple[str, ...]
    user: int
    item: int
    rating: int | None
    timestamp: int | None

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


def is_number(text: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER}|{GROUPED_NUMBER}", text, re.ASCII))


def is_time(text: str) -> bool:
    if not is_number(text):
        return bool(_DATE.search(text[:64].lower()))
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return True
    is_grouped = not re.fullmatch(NUMBER, text)
    return (
        float(re.sub(r"\D", "", text) if is_grouped else text.replace(",", ".")) >= EARLIEST_SECONDS
    )


def mostly(test: Callable[[str], bool], rows: Sequence[Sequence[str]], position: int) -> bool:
    values = [row[position] for row in rows if position < len(row) and row[position]]
    return 2 * sum(map(test, values)) > len(values)


def known_names(row: Sequence[str], wanted: Columns) -> int:
    """How many roles the row would name, if it were a header."""
    names = {plain(name) for name in row}
    return sum(
        not names.isdisjoint([*_USUAL_NAMES[role], *([plain(own)] if isinstance(own, str) else [])])
        for role, own in asdict(wanted).items()
    )


def choose_columns(
    names: Sequence[str], rows: Sequence[Sequence[str]], wanted: Columns, *, named: bool = True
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
    found.update(zip(missing, spare, strict=False))
    user, item = found.get("user"), found.get("item")
    if user is None or item is None or user == item:
        raise WhiteboxError("found no user and item columns; name two different ones in `columns`")

    spare = spare[len(missing) :]
    times = [at for at in spare if mostly(is_time, rows, at) and not plain_names[at].endswith("id")]
    # Only the column that follows the ids can be an unnamed rating; a later number is a feature.
    rest = [at for at in spare if at not in times and at > min(user, item)][:1]
    numbers = [at for at in rest if mostly(is_number, rows, at) and plain_names[at][-2:] != "id"]
    rating = found.get("rating", next(iter(numbers), None))
    return Chosen(tuple(names), user, item, rating, found.get("timestamp", next(iter(times), None)))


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
