"""Overlay layers that take files out of a trial's sight, and leave the real ones alone."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class View:
    """How a trial's files differ from the host's. No folder in these paths is a symbolic link."""

    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    """For a real file, the one of ours that takes its place. The trial may change ours."""
    hidden: Collection[Path] = ()
    additions: Mapping[Path, Path] = field(default_factory=dict)
    """For a real folder, one of ours whose files the trial also finds there."""

    @property
    def folders(self) -> set[Path]:
        return {path.parent for path in (*self.stand_ins, *self.hidden)}


def mask(view: View, folder: Path, place_outside: Callable[[Path], Path]) -> Path | None:
    """The top layer for an overlay on `folder`, if the view changes anything there.

    The layer's folders are ours and new, so a trial may write in them and finds them just changed.
    """
    hidden = set(view.hidden)
    changed = [each for each in view.folders if each.is_relative_to(folder)]
    if not changed:
        return None
    layer = Path(tempfile.mkdtemp(dir=place_outside(folder)))
    steps = {step for each in changed for step in (each, *each.parents) if folder in step.parents}
    for step in sorted(steps):
        if hidden.isdisjoint((step, *step.parents)):
            copy = layer / step.relative_to(folder)
            copy.mkdir()
            with contextlib.suppress(OSError):
                copy.chmod(stat.S_IMODE(step.stat().st_mode) | stat.S_IRWXU)
    for path in hidden:
        if folder in path.parents and hidden.isdisjoint(path.parents):
            # To an overlay, device 0 is a deleted file. Any user may make one.
            os.mknod(layer / path.relative_to(folder), stat.S_IFCHR, 0)
    return layer
