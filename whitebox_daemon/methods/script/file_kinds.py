"""Tells a job's code and settings from its data, by a file's name and then by what it holds.

In doubt a file counts as settings: watching data costs a round of trials, while missing a setting
can cost a wrong `fits`.
"""

import json
import re
import zipfile
from enum import Enum, auto
from pathlib import Path


class Kind(Enum):
    CODE = auto()
    SETTINGS = auto()
    UNSURE = auto()
    """Reads like settings, though its name doesn't say so."""
    DATA = auto()


_CODE = re.compile(
    r"\.(py[cxwz]?|pth|ipynb|pex|egg|whl|(ba|z|k)?sh|[cm]?[jt]s|node|wasm|r|rdb|jl|rb|p[lm]|lua|php"
    r"|jar|class|java|scala|go|rs|cc?|cpp|awk|sql|mk|dll|so(\.\d+)*)$|^makefile$"
)
_SETTINGS = re.compile(
    r"\.(ya?ml|toml|ini|cfg|cnf|conf|config|env|properties|gin|hocon|jsonnet|args)$|"
    r"^\.env\b|^\..*(rc|profile)$|^\.bash_(aliases|login)$"
)
_DATA = re.compile(
    r"\.([ctp]sv|dat|data|jsonl|ndjson|parquet|arrow|feather|orc|avro|np[yz]|mtx|pkl|pickle|joblib"
    r"|pt|ckpt|safetensors|onnx|h5|rds|db|sqlite3?|duckdb|log|out|pid|lock|tmp|cache|crc|pem|crt"
    r"|gz|bz2|xz|zst)$"
)
_SETTINGS_WORD = re.compile(r"conf|cfg|setting|param|option|grid")
_STATE_WORD = re.compile(
    r"(?<![a-z])(state|status|metrics|stats|results?|history|last|latest|previous|checkpoint|cache"
    r"|manifest|watermark|success|token|\d{4}-?\d\d-?\d\d)(?![a-z])"
)
_SIDE_TABLE_WORD = re.compile(
    r"catalog|(block|black|deny|allow|white)_?list|popular|inventory|vocab"
    r"|(?<![a-z])(items|users|titles|prices|ids)(?![a-z])"
)
_LARGEST_SETTINGS_BYTES = 256 << 10
"""A larger file is data, not settings."""
# A list or mapping with more members is a table, such as a catalogue.
_MOST_MEMBERS = 50
# So many lines without a key among them are rows.
_FEWEST_ROWS = 5
_KEYED_LINE = re.compile(r"=|:\s|:$|^\s*(--?[a-z]|\[|<|#)|[(){};]")
_MOMENT = re.compile(r"\s*(\d{4}-\d\d-\d\d\S*( \S+)?|\d{10}(\.\d+|\d{3})?)\s*")


def kind_if_absent(name: str) -> Kind:
    name = name.lower()
    if _CODE.search(name):
        # The loader tries many places for each compiled library.
        return Kind.DATA if ".so" in name else Kind.CODE
    if _DATA.search(name):
        return Kind.DATA
    if _SETTINGS_WORD.search(name):
        return Kind.SETTINGS
    if _STATE_WORD.search(name):
        return Kind.DATA
    if _SETTINGS.search(name):
        return Kind.SETTINGS
    return (
        Kind.UNSURE if name.endswith(".json") and not _SIDE_TABLE_WORD.search(name) else Kind.DATA
    )


def kind_of(path: Path) -> Kind:
    """Raises OSError."""
    name = path.name.lower()
    with path.open("rb") as file:
        start = file.read(len(b"\x7fELF"))
        if start.startswith((b"\x7fELF", b"#!")):
            return Kind.CODE
        if start.startswith(b"PK") and name.endswith((".zip", ".pth")):
            return Kind.CODE if _holds_modules(path) else Kind.DATA
        if _CODE.search(name):
            return Kind.CODE
        if _DATA.search(name):
            return Kind.DATA
        content = start + file.read(_LARGEST_SETTINGS_BYTES)
    if len(content) > _LARGEST_SETTINGS_BYTES or b"\0" in content:
        return Kind.DATA
    if _SETTINGS_WORD.search(name):
        return Kind.SETTINGS
    if _SETTINGS.search(name):
        is_state = _STATE_WORD.search(name) and not _SETTINGS_WORD.search(path.parent.name.lower())
        return Kind.DATA if is_state else Kind.SETTINGS
    is_named_as_data = _STATE_WORD.search(name) or _SIDE_TABLE_WORD.search(name)
    is_data = is_named_as_data or _is_table(content.decode(errors="replace"))
    return Kind.DATA if is_data else Kind.UNSURE


def kind_or_data(path: str | Path) -> Kind:
    """What we can't read, a trial couldn't either."""
    try:
        return kind_of(Path(path))
    except OSError:
        return Kind.DATA


def _holds_modules(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith((".py", ".pyc")) for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def _is_table(text: str) -> bool:
    if _MOMENT.fullmatch(text):
        return True
    try:
        document = json.loads(text)
        return isinstance(document, list) or _is_collection(document)
    except ValueError, RecursionError:
        lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and all(line[0].isdigit() or line.startswith('{"') for line in lines):
        return True
    keyed = sum(bool(_KEYED_LINE.search(line)) for line in lines)
    return len(lines) >= _FEWEST_ROWS and keyed < len(lines) / 2


def _is_collection(document: object) -> bool:
    """Whether it is mostly one long list or mapping, and not settings that happen to hold one."""
    if isinstance(document, list):
        return len(document) > _MOST_MEMBERS
    if not isinstance(document, dict) or not document:
        return False
    if len(document) > _MOST_MEMBERS or all(key.isdigit() for key in document):
        return True
    numbers = any(isinstance(value, int | float) for value in document.values())
    return not numbers and any(map(_is_collection, document.values()))
