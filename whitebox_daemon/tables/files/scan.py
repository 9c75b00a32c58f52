"""Counting a table's files, starting from a checkpoint where they have only grown."""

import time
from dataclasses import dataclass, field, replace

from whitebox_daemon.tables.files.checkpoint import Checkpoint, Counted, checksums
from whitebox_daemon.tables.files.counting import Counting
from whitebox_daemon.tables.files.parts import Part, look_at
from whitebox_daemon.tables.files.recognize import STILL_SECONDS, Ready, recognize
from whitebox_daemon.tables.files.row_cache import RowCache
from whitebox_daemon.tables.files.text import LineTooLong, too_long
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import Shape


class Rewritten(Exception):
    """Bytes that were counted are no longer there."""


@dataclass
class Scan:
    parts: list[Part]
    settings: TableSettings
    checkpoint: Checkpoint
    row_cache: RowCache | None
    trusts_still_files: bool = False
    """Such a file then gets no checksum, which saves a pass. Any change to it spoils the scan."""
    _ready: dict[Part, Ready | None] = field(default_factory=dict)

    def ready(self, part: Part) -> Ready | None:
        if part not in self._ready:
            self._ready[part] = recognize(part, self.settings, self.first(before=part))
        return self._ready[part]

    def first(self, before: Part | None = None) -> Ready | None:
        """The first part that isn't empty."""
        for part in self.parts:
            if part is before:
                break
            if ready := self.ready(part):
                return ready
        return None

    def shape(self) -> Shape:
        """Of what has been counted."""
        shape, first = self.checkpoint.tally.shape(), self.first()
        if not (first and shape.ratings):
            return shape
        sizes = [counted.stop for counted in self.checkpoint.parts.values()]
        storage = replace(
            first.format.storage,
            row_bytes=sum(sizes) / (shape.ratings + shape.rejected_rows),
            part_share=max(sizes) / sum(sizes),
        )
        return replace(shape, storage=storage)

    def count(self) -> None:
        """Raises Rewritten if the checkpoint doesn't describe the start of these files."""
        counted = self.checkpoint.parts
        if counted.keys() - {str(part.path) for part in self.parts}:
            raise Rewritten
        for part in self.parts:
            before = counted.get(str(part.path))
            if before and (before.version, before.stop) == (part.version, part.size):
                continue
            if ready := self.ready(part):
                counted[str(part.path)] = self._count_part(ready, before)
            elif before:
                raise Rewritten
        self.checkpoint.tally.settle()

    def is_intact(self) -> bool:
        """Whether what was counted is still there, however much has been added."""
        try:
            for part in self.parts:
                counted = self.checkpoint.parts.get(str(part.path))
                if counted and look_at(part.path) != part:
                    [checksum] = checksums(part.path, [counted.stop])
                    if checksum != counted.checksum:
                        return False
        except OSError:
            return False
        return True

    def _count_part(self, ready: Ready, before: Counted | None) -> Counted:
        part, found = ready.part, ready.format
        is_settled = abs(time.time() - part.modified_ns / 1e9) > STILL_SECONDS
        start = before.stop if before else 0
        if start > ready.stop:
            raise Rewritten
        is_trusted = self.trusts_still_files and is_settled
        old, new = ("", "") if is_trusted else checksums(part.path, [start, ready.stop])
        now = Counted(part.version if is_settled else None, _signature(ready), ready.stop, new, 0)
        if before and (old, now.format) != (before.checksum, before.format):
            raise Rewritten
        if before and start == ready.stop:
            return replace(now, lines=before.lines)
        text = found.text
        if before and not (text and not text.packing and any(text.line_ends_around(start))):
            raise Rewritten
        lines = self._add_rows(ready, start, before.lines if before else found.skip_lines)
        if text and not text.packing and not text.line_ends_around(ready.stop)[0]:
            lines -= 1
        return replace(now, lines=lines)

    def _add_rows(self, ready: Ready, start: int, lines: int) -> int:
        path, unit = ready.part.path, "line" if ready.format.text else "row"
        jobs = ready.format.jobs(start, ready.stop, None)
        counting = Counting(self.checkpoint.tally, self.settings, self.row_cache, lines)
        try:
            counting.add(jobs, path, f"{path.name} {unit}")
        except LineTooLong:
            raise too_long(path, counting.lines + 1) from None
        return counting.lines


def _signature(ready: Ready) -> str:
    found = ready.format
    return repr([found.form, found.skip_lines, found.chosen, found.text and found.text.encoding])
