"""A script's error without the ids that it may quote."""

import re
from collections.abc import Iterable
from pathlib import Path

_MASK = "*"
_NEVER_QUOTES_DATA = re.compile(r"ModuleNotFoundError|ImportError|bwrap: |can't run ")
_QUOTED = re.compile(r"""(?<!\w)b?(['"])(.*?)\1(?!\w)""")
_NUMBERED = re.compile(
    r"(Errno \d+|[\d.]+ [KMGT]iB|[uU]?(?:int|float)\d\d?\b|utf-8)|[\w@-]*[\d@][\w@.-]*"
)


def redact(error: str, ids: Iterable[str], source: str) -> str:
    """`ids` are the sample's. Others can come from the script's own files, so numbers go too, and
    whatever is quoted, unless it is a path or stands in `source`, as a column's name does.
    """
    if _NEVER_QUOTES_DATA.match(error):
        return error

    def quoted(match: re.Match[str]) -> str:
        is_path = "Errno" in error and "/" in match[2]
        return match[0] if is_path or match[2] in source else f"'{_MASK}'"

    error = _QUOTED.sub(quoted, error)
    lowered = error.lower()
    named = (
        each for each in ids if not each.isdigit() and each.strip() and each.lower() in lowered
    )
    for each in sorted(named, key=len, reverse=True):
        error = re.sub(rf"(?<![^\W_]){re.escape(each)}(?![^\W_])", _MASK, error, flags=re.I)
    return _NUMBERED.sub(lambda match: match[1] or _MASK, error)


def ids_in(clean_sample: Path) -> set[str]:
    import pyarrow.csv
    import pyarrow.parquet

    if clean_sample.suffix == ".parquet":
        table = pyarrow.parquet.read_table(clean_sample)
    else:
        table = pyarrow.csv.read_csv(
            clean_sample,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types={"user": "string", "item": "string"}
            ),
        )
    return {str(each) for side in ("user", "item") for each in table[side].unique().to_pylist()}
