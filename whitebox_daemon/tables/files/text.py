"""Text files, packed or not: read as blocks of whole lines, and written back the same way."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer
from isal import igzip, igzip_lib

from whitebox_daemon.tables.files.other_kinds import refuse_other_kinds
from whitebox_daemon.tables.files.search import NOT_A_PART
from whitebox_daemon.values.errors import WhiteboxError

MAX_LINE_BYTES = 1 << 20
MAX_EXPANSION = 200
_EXPANSION_FLOOR_BYTES = 64 << 20
BLOCK_BYTES = 2 << 20
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 300

_PACKINGS = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"\xfd7zXZ": "xz"}
_OPENERS: dict[str, Callable[..., Any]] = {"gzip": igzip.open, "bzip2": bz2.open, "xz": lzma.open}
_QUICK_WRITERS: dict[str | None, Callable[..., Any]] = {
    None: open,
    "gzip": partial(gzip.open, compresslevel=1),
    "bzip2": bz2.open,
    "xz": partial(lzma.open, preset=0),
}
# The counts are the same in every one-byte encoding, so one of them stands for all.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
# Of any type, since isal's hints give its error as an instance and not a class.
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    zlib.error,
    igzip_lib.IsalError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    lzma.LZMAError,
)
_BOM = "\ufeff"


class LineTooLong(Exception):
    """The caller, which counts the lines, adds the line number."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    packing: str | None
    member: str | None
    encoding: str
    has_bom: bool
    line_end: str
    sheet: int | None = None
    """Of a workbook, whose `member` is the sheet's name and whose text is the sheet as CSV."""

    @contextmanager
    def open(self, start: int, stop: int) -> Iterator[IO[str]]:
        """Every kind of line end reads as a newline. Only a plain file has a start other than 0."""
        with self._bytes(start, stop) as stream:
            text = io.TextIOWrapper(stream, self.encoding, "backslashreplace")
            if self.has_bom and not start:
                text.read(1)
            yield text

    def _bytes(self, start: int, stop: int) -> AbstractContextManager[IO[bytes]]:
        if self.sheet is None:
            return _unpacked(self.path, self.packing, self.member, start, stop)
        from whitebox_daemon.tables.files.layouts import workbook

        return io.BytesIO(workbook.as_csv(self.path, self.sheet))

    def head(self, stop: int) -> list[str]:
        """The first whole lines, or fewer if they are long."""
        lines: list[str] = []
        with self.open(0, stop) as text:
            room = 2 * MAX_LINE_BYTES
            while (
                len(lines) < _HEAD_LINES
                and room > 0
                and (line := text.readline(MAX_LINE_BYTES + 1))
            ):
                if len(line) > MAX_LINE_BYTES:
                    raise too_long(self.path, len(lines) + 1)
                lines.append(line.removesuffix("\n"))
                room -= len(line)
            if not "".join(lines).strip() and text.read(MAX_LINE_BYTES).strip():
                raise WhiteboxError(f"{self.path} starts with hundreds of empty lines; remove them")
        return lines

    def blocks(
        self, start: int, stop: int, skip_lines: int, cut: Callable[[bytes], int]
    ) -> Iterator[bytes]:
        """UTF-8, each ending in a newline. `cut` says where a block's last whole record ends."""
        rest = b""
        for more in self._utf8(start, stop):
            block = rest + more
            while skip_lines and b"\n" in block:
                block, skip_lines = block.partition(b"\n")[2], skip_lines - 1
            too_long_at = _long_line(block)
            end = cut(block) if too_long_at is None else too_long_at
            if end:
                yield block[:end]
            if too_long_at is not None:
                raise LineTooLong
            rest = block[end:]
        if rest and not skip_lines:
            yield rest if rest.endswith(b"\n") else rest + b"\n"

    def _utf8(self, start: int, stop: int) -> Iterator[bytes]:
        """The text that `open` gives, in pieces. Those that need no change are not decoded."""
        decoder = codecs.getincrementaldecoder(self.encoding)("backslashreplace")
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        skipped = int(self.has_bom and not start)
        with self._bytes(start, stop) as stream:
            while piece := stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE_BYTES):
                is_between_lines = lines.getstate() == (b"", 0)
                if self.encoding == "utf-8" and is_between_lines and _is_plain(piece):
                    yield piece
                else:
                    yield lines.decode(piece)[skipped:].encode(errors="backslashreplace")
                skipped = 0
        yield lines.decode(b"", final=True).encode(errors="backslashreplace")

    def last_line_end(self, size: int) -> int:
        """The offset just past the last line end of a plain file."""
        start = max(0, size - 4 * MAX_LINE_BYTES)
        with self.path.open("rb") as file:
            file.seek(start)
            tail = file.read(size - start)
        ends = [end.encode(self.encoding) for end in {"\n", self.line_end[-1]}]
        found = max(tail.rfind(end) for end in ends)
        return start + found + len(ends[0]) if found >= 0 else size if start else 0

    def line_ends_around(self, offset: int) -> tuple[bool, bool]:
        """Whether the character before `offset` ends a line, and whether the one after does."""
        ends = [end.encode(self.encoding) for end in "\r\n"]
        width = len(ends[0])
        with self.path.open("rb") as file:
            file.seek(max(0, offset - width))
            return file.read(width) in ends, file.read(width) in ends

    def write_like(self, path: Path, pieces: Iterable[str]) -> None:
        if self.sheet is not None:
            from whitebox_daemon.tables.files.layouts import workbook

            workbook.write_workbook(self.path, self.sheet, path, pieces)
            return
        with ExitStack() as stack:
            stream: Any
            if self.member:
                archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
                stream = stack.enter_context(archive).open(self.member, "w", force_zip64=True)
            else:
                stream = _QUICK_WRITERS[self.packing](path, "wb")
            text = io.TextIOWrapper(stream, self.encoding, "backslashreplace", self.line_end)
            stack.enter_context(text).write(_BOM * self.has_bom)
            text.writelines(pieces)


def recognize_text(path: Path, size: int, encoding: str | None) -> TextFile:
    with path.open("rb") as file:
        magic = file.read(8)
    packing = next((name for start, name in _PACKINGS.items() if magic.startswith(start)), None)
    packing = "bzip2" if re.match(rb"BZh\d1AY", magic) else packing
    member = _only_member(path) if packing == "zip" else None
    with _unpacked(path, packing, member, 0, size) as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = _codec(encoding or _guess_encoding(head), head)
    text = head.decode(encoding, "replace")
    refuse_other_kinds(path, head, text)
    line_end = re.search(r"\r\n|\n|\r|\Z", text)
    assert line_end
    return TextFile(path, packing, member, encoding, text[:1] == _BOM, line_end[0] or "\n")


def refuse_expansion(path: Path, unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > _EXPANSION_FLOOR_BYTES + MAX_EXPANSION * packed_bytes:
        raise WhiteboxError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size; unpack it first"
        )


def zip_members(path: Path) -> list[str]:
    with _unpacking(path), zipfile.ZipFile(path) as archive:
        return [entry.filename for entry in archive.infolist() if not entry.is_dir()]


def too_long(path: Path, line: int) -> WhiteboxError:
    return WhiteboxError(f"{path} line {line}: longer than 1 MiB; put one rating on each line")


def after_last_line(block: bytes) -> int:
    return block.rfind(b"\n") + 1


def _is_plain(piece: bytes) -> bool:
    return piece.isascii() and b"\r" not in piece


def _long_line(block: bytes) -> int | None:
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        end = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            return start
        start = end + 1
    return None


def _guess_encoding(head: bytes) -> str:
    if len(head) == _HEAD_BYTES:
        # The cut must not fall inside a character.
        while len(head) > 4 and head[-1] >= 0x80:
            head = head[:-4]
    best = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1).best()
    return best.encoding if best else "utf_8"


def _codec(encoding: str, head: bytes) -> str:
    """An encoding that can start in the middle of a file, without a byte order mark."""
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise WhiteboxError(f"encoding: {encoding!r} is unknown; try utf-8 or cp1252") from None
    if name in ("utf-16", "utf-32"):
        return f"{name}-be" if head.startswith(_BOM.encode(f"{name}-be")) else f"{name}-le"
    return name


def _only_member(path: Path) -> str:
    files = [
        file for file in map(PurePosixPath, zip_members(path)) if not NOT_A_PART.match(file.name)
    ]
    if len(files) > 1:
        files = [file for file in files if "rating" in file.name.lower()]
    if len(files) != 1:
        raise WhiteboxError(f"{path} doesn't hold exactly one file of ratings; unpack it first")
    return str(files[0])


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise WhiteboxError(f"{path} is cut short or damaged; write it again") from None


class _Metered(io.RawIOBase):
    """Ends a stream after `limit` bytes, and tells `check` how many have passed."""

    def __init__(self, stream: Any, limit: float, check: Callable[[int], None]) -> None:
        self._stream, self._limit, self._check = stream, limit, check
        self._passed = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = int(min(len(buffer), self._limit - self._passed))
        count: int = self._stream.readinto(memoryview(buffer)[:room])
        self._passed += count
        self._check(self._passed)
        return count


@contextmanager
def _unpacked(
    path: Path, packing: str | None, member: str | None, start: int, stop: int
) -> Iterator[io.BufferedReader]:
    with _unpacking(path), path.open("rb") as file, ExitStack() as stack:

        def check(unpacked_bytes: int) -> None:
            refuse_expansion(path, unpacked_bytes, file.tell())

        file.seek(start)
        stream: Any = file
        if member:
            try:
                stream = stack.enter_context(zipfile.ZipFile(file).open(member))
            except RuntimeError:
                raise WhiteboxError(
                    f"{path} is encrypted or compressed in an unsupported way; unpack it"
                ) from None
        elif packing:
            stream = stack.enter_context(_OPENERS[packing](file))
        yield io.BufferedReader(_Metered(stream, float("inf") if packing else stop - start, check))
