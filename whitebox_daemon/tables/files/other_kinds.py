"""Files that are taken for tables of ratings, and are something else."""

import re
from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError

_EXPORT = "export the ratings as CSV, JSON Lines or Parquet"
_TEXTS = {
    r"version https://(git-lfs|hawser)\.github\.com/spec/": (
        "a Git LFS pointer, not the table itself; fetch the table with `git lfs pull`"
    ),
    r"(\.\./)*(\.git)?/annex/objects/": (
        "a git-annex pointer, not the table itself; fetch the table with `git annex get`"
    ),
    r"(.*\n){0,5}outs:\s+- md5: ": "a DVC pointer; run `dvc pull`, and give the file that it names",
    r"(?i)<!doctype html|<html": "a web page, as a failed download leaves; download it again",
    r"<\?xml": f"XML; {_EXPORT}",
    r"(?i)-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL database dump|PRAGMA |CREATE TABLE |INSERT INTO ": (  # noqa: E501
        "an SQL script; load it into a database, and give that"
    ),
}
_BINARIES = {
    rb"SQLite format 3\0": "an SQLite file; set `table` or `query`",
    rb"\x80[\x02-\x05]": f"a pickle, which can't be read without running it; {_EXPORT}",
    rb"\x93NUMPY": "a NumPy array; save the matrix with scipy.sparse.save_npz",
    rb"MATLAB \d": "a MATLAB file; save the matrix as Matrix Market",
    rb"\x89HDF": f"an HDF5 file; {_EXPORT}",
    rb"ARROW1\0|FEA1": f"an Arrow or Feather file; {_EXPORT}",
    rb"Obj\x01": f"an Avro file; {_EXPORT}",
    rb"RD[AX][23]\n|X\n\0\0\0": f"one of R's data files; {_EXPORT}",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive; unpack it, and give the file of ratings",
    rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a": (
        "compressed with Zstandard, LZ4, 7-Zip or RAR; unpack it, or use gzip"
    ),
}


def refuse_other_kinds(path: Path, head: bytes, text: str) -> None:
    """`text` is `head`, decoded."""
    start = text[:1024].lstrip("\ufeff \r\n")
    kinds = [kind for pattern, kind in _BINARIES.items() if re.match(pattern, head)]
    kinds += [kind for pattern, kind in _TEXTS.items() if re.match(pattern, start)]
    if len(re.findall(r"[\0-\x08]", start)) > 5:
        kinds.append(f"not text or Parquet; {_EXPORT}")
    if kinds:
        raise WhiteboxError(f"{path} is {kinds[0]}")
