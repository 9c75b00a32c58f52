"""What has been counted so far, kept so that only new bytes need parsing.

It holds hashes of ids, their counts, and a checksum of each part. It is only ever a short cut: one
that is missing, damaged or from another version means a full scan.
"""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from whitebox_daemon.tables.tally import Side, Tally

_VERSION = 3
FILE = "counts.npz"


@dataclass(frozen=True)
class Counted:
    """The first `stop` bytes of a part."""

    version: str | None
    """None when the file was so fresh that another write could leave its times as they were."""
    format: str
    stop: int
    checksum: str
    lines: int


@dataclass
class Checkpoint:
    tally: Tally = field(default_factory=Tally)
    parts: dict[str, Counted] = field(default_factory=dict)


def checksums(path: Path, stops: Sequence[int]) -> Iterator[str]:
    """Of the file's first bytes, up to each of the rising `stops`, in one pass.

    Every byte is read: spot checks would miss one id corrected in the middle of a growing file.
    """
    digest, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 18))
    with path.open("rb", buffering=0) as file:
        at = 0
        for stop in stops:
            while count := file.readinto(buffer[: stop - at]):
                digest.update(buffer[:count])
                at += count
            yield digest.hexdigest()


def would_replace_other_arrays(folder: Path) -> bool:
    """Whether the folder holds somebody else's NumPy file under our name."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(folder / FILE) as saved:
        return "user_hashes.npy" not in saved.namelist()
    return False


def load(folder: Path, settings_key: str) -> Checkpoint:
    try:
        with np.load(folder / FILE) as saved:
            notes = json.loads(saved["notes"].tobytes())
            if notes["key"] != [_VERSION, settings_key]:
                return Checkpoint()
            users, items = Side(**notes["users"]), Side(**notes["items"])
            users.degrees.add(saved["user_hashes"], saved["user_counts"])
            items.degrees.add(saved["item_hashes"], saved["item_counts"])
        parts = {path: Counted(**counted) for path, counted in notes["parts"].items()}
        return Checkpoint(Tally(users, items, *notes["totals"]), parts)
    except OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile:
        return Checkpoint()


def save(folder: Path, settings_key: str, checkpoint: Checkpoint) -> None:
    """Errors such as a full disk are ignored: the next scan then reads everything."""
    tally = checkpoint.tally
    notes = {
        "key": [_VERSION, settings_key],
        "totals": [tally.ratings, tally.rejected_rows, tally.first_rejected],
        "parts": {path: asdict(counted) for path, counted in checkpoint.parts.items()},
    }
    arrays = {}
    for name, side in (("user", tally.users), ("item", tally.items)):
        notes[f"{name}s"] = {"largest_id": side.largest_id, "id_bytes": side.id_bytes}
        arrays[f"{name}_hashes"], arrays[f"{name}_counts"] = side.degrees.items()
    arrays["notes"] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Remove drafts that killed processes left. A live one that loses its draft saves nothing.
        for stale in folder.glob(f"{FILE}.*.draft"):
            stale.unlink(missing_ok=True)
        draft = folder / f"{FILE}.{os.getpid()}.draft"
        draft.touch(0o600)
        with draft.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        draft.replace(folder / FILE)
