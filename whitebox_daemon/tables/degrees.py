"""Ratings per id, in memory proportional to the number of ids. Only hashes of ids are stored."""

from threading import Lock

import numpy as np

from whitebox_daemon.tables.arrays import Vector


class Degrees:
    """A hash table with double hashing, probed a whole batch at a time."""

    def __init__(self) -> None:
        self._hashes: Vector = np.zeros(1 << 12, np.uint64)
        self._counts: Vector = np.zeros(1 << 12, np.int64)
        self._size = 0
        self._ranks: Vector | None = None
        self._ranking = Lock()

    def __len__(self) -> int:
        return self._size

    def add(self, hashes: Vector, counts: Vector | int = 1) -> Vector:
        """Return, in order, one position of each id that is new."""
        self._ranks = None
        slots, new = self._slots(hashes)
        if len(new):
            if self._make_room(len(new)):
                slots, _ = self._slots(hashes, claim=True)
            else:
                slots[new], _ = self._slots(hashes[new], claim=True)
            # Of the positions that share a slot, one is written last.
            claimed = slots[new]
            self._counts[claimed] = new
            new = new[self._counts[claimed] == new]
            self._counts[claimed] = 0
            self._size += len(new)
        np.add.at(self._counts, slots, counts)
        return new

    def expect(self, ids: int) -> None:
        """Growing once takes less time and memory than growing in steps."""
        self._ranks = None
        self._make_room(ids - self._size)

    def items(self) -> tuple[Vector, Vector]:
        used = self._hashes != 0
        return self._hashes[used], self._counts[used]

    def squares(self) -> float:
        return float(np.square(self._counts[self._counts != 0], dtype=np.float64).sum())

    def largest(self) -> int:
        return int(self._counts.max())

    def ranks(self, hashes: Vector) -> Vector:
        """0 for the most rated id. Ties go by hash, so ranks don't depend on the rows' order."""
        with self._ranking:
            if self._ranks is None:
                used = np.flatnonzero(self._hashes)
                used = used[np.argsort(self._hashes[used])]
                ranks = np.zeros(len(self._hashes), np.int32)
                ranks[used[np.argsort(-self._counts[used], kind="stable")]] = np.arange(len(used))
                self._ranks = ranks
        return self._ranks[self._slots(hashes)[0]].astype(np.int64)

    def _make_room(self, more: int) -> bool:
        capacity = len(self._hashes)
        # Sparse while small, for short probes; dense once memory matters.
        while self._size + more > capacity * (0.3 if capacity < 1 << 22 else 0.75):
            capacity *= 2
        if capacity == len(self._hashes):
            return False
        hashes, counts = self.items()
        self._hashes, self._counts = np.zeros(capacity, np.uint64), np.zeros(capacity, np.int64)
        self._counts[self._slots(hashes, claim=True)[0]] = counts
        return True

    def _slots(self, hashes: Vector, claim: bool = False) -> tuple[Vector, Vector]:
        """Where each hash is, or else the first free slot on its path; and which met a free one."""
        mask = len(self._hashes) - 1
        slots = hashes.view(np.int64) & mask
        held = self._hashes.take(slots)
        [pending] = (held != hashes).nonzero()
        held, absent = held[pending], [pending[:0]]
        while len(pending):
            at, sought = slots[pending], hashes[pending]
            if not held.all():
                is_free = held == 0
                if claim:
                    self._hashes[at[is_free]] = sought[is_free]
                    goes_on = self._hashes.take(at) != sought
                else:
                    absent.append(pending[is_free])
                    goes_on = ~is_free
                pending, at, sought = pending[goes_on], at[goes_on], sought[goes_on]
            slots[pending] = at = (at + (sought.view(np.int64) >> 32 | 1)) & mask
            held = self._hashes.take(at)
            [missed] = (held != sought).nonzero()
            pending, held = pending[missed], held[missed]
        return slots, np.sort(np.concatenate(absent))
