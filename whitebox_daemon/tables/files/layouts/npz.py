"""A sparse matrix from SciPy's `save_npz`. Its arrays are read side by side, a piece at a time."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from whitebox_daemon.tables.arrays import Vector
from whitebox_daemon.tables.files.format import Extra, Job
from whitebox_daemon.tables.files.layouts.layout import chosen_sides
from whitebox_daemon.tables.files.layouts.matrix import NAMES, Matrix, collected
from whitebox_daemon.tables.files.text import refuse_expansion
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_PIECE = 1 << 18
_KINDS = {"csr": {"indptr", "indices"}, "csc": {"indptr", "indices"}, "coo": {"row", "col"}}


@dataclass(frozen=True)
class Npz(Matrix):
    path: Path
    kind: str
    dtype: str
    is_compressed: bool
    is_array: bool
    """Rather than one of SciPy's older matrices, whose `*` means something else."""

    @property
    def form(self) -> str:
        return f"SciPy {self.kind.upper()} matrix, a row for each {self._outer}"

    @property
    def storage(self) -> Storage:
        return Storage("npz", 3, self._labels, packing="zip" if self.is_compressed else None)

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        with _opened(self.path) as archive:
            outer = _pieces(archive, "row") if self.kind == "coo" else _unpacked_pointers(archive)
            inner = _pieces(archive, "col" if self.kind == "coo" else "indices")
            for *places, values in zip(outer, inner, _pieces(archive, "data"), strict=True):
                if not len(places[0]) == len(places[1]) == len(values):
                    raise ValueError
                rows, columns = places[::-1] if self.kind == "csc" else places
                yield partial(self._entries, rows, columns, values, extra)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        from scipy import sparse

        matrix = collected(batches, self.dtype, 0)
        matrix = matrix if self.is_array else sparse.coo_matrix(matrix)
        with path.open("wb") as file:
            sparse.save_npz(file, matrix.asformat(self.kind), self.is_compressed)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except ValueError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile:
        raise WhiteboxError(f"{path} is cut short or damaged; write it again") from None


def _pieces(archive: zipfile.ZipFile, name: str, kinds: str = "biuf") -> Iterator[Vector]:
    """`numpy.load` would hold the whole array."""
    with archive.open(f"{name}.npy") as stream:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        dtype = read(stream)[2]
        if dtype.kind not in kinds or dtype.itemsize > 16:
            raise WhiteboxError(f"the matrix's `{name}` is not real numbers; check the path")
        while piece := stream.read(_PIECE * dtype.itemsize):
            yield np.frombuffer(piece, dtype)


def _unpacked_pointers(archive: zipfile.ZipFile) -> Iterator[Vector]:
    """The row of each entry of a CSR matrix, in pieces as long as the other arrays' are."""
    held: Vector = np.zeros(0, np.int64)
    first_row = done = 0
    for pointers in _pieces(archive, "indptr"):
        while done < pointers[-1]:
            stop = min(int(pointers[-1]), done + _PIECE - len(held))
            rows = first_row + np.searchsorted(pointers, np.arange(done, stop), "right") - 1
            held, done = np.concatenate([held, rows]), stop
            if len(held) == _PIECE:
                yield held
                held = held[:0]
        first_row += len(pointers)
    if len(held):
        yield held


def _first(archive: zipfile.ZipFile, name: str, kinds: str) -> Any:
    return next(_pieces(archive, name, kinds), np.zeros(1))


def recognize(path: Path, size: int, settings: TableSettings) -> Npz:
    with _opened(path) as archive:
        members = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
        refuse_expansion(path, sum(entry.file_size for entry in members.values()), size)
        kind = "coo" if "row" in members else "csr"
        if "format" in members:
            kind = _first(archive, "format", "SU")[:1].astype(str)[0]
        if kind not in _KINDS or not {"data", *_KINDS[kind]} <= members.keys():
            raise WhiteboxError(
                "it holds NumPy arrays, but no CSR, CSC or COO matrix; "
                "save the ratings with scipy.sparse.save_npz"
            )
        dtype = _first(archive, "data", "biuf").dtype.name
    is_compressed = members["data"].compress_type != zipfile.ZIP_STORED
    chosen = chosen_sides(NAMES, settings.rows or "users", settings)
    return Npz(chosen, path, str(kind), dtype, is_compressed, "_is_array" in members)
