"""Ratings laid out for the exact method.

Items are numbered by falling popularity. Where users and items are both busy, that corner of the
matrix is dense enough to be kept as bitsets, 64 users to a word. The rest is reached through lists.
"""

from typing import NamedTuple

import numpy as np

from whitebox_daemon.neighbors.compiling import Array, kernel
from whitebox_daemon.neighbors.ratings import Ratings, panel_bounds
from whitebox_daemon.neighbors.simd import TILE, words_per_visit
from whitebox_daemon.neighbors.threads import share

NARROW_ITEMS = 2**16
"""Up to this many items are numbered in 16 bits."""
_WORD = 64
"""The users in one word of a bitset."""
_CACHE_LINE_WORDS = 8
"""The words in a 64-byte cache line."""


class Layout(NamedTuple):
    ids: Array
    """The caller's id for each item that has a rating."""
    squares: Array
    lists: Array
    """Each user's items: those in the bitsets first, then the others in rising order."""
    weights: Array | None
    span_starts: Array
    """Panels x (items + 1): where each item's spans are, for each panel of users."""
    spans: Array
    """For a rating outside the bitsets: where its user's list starts, and its own place there."""
    bits: Array
    tile_starts: Array
    """Tile t holds, from here on, each word of its TILE items."""


class _Plan(NamedTuple):
    """What filling the layout needs to know, with users in their new order."""

    item_numbers: Array
    sources: Array
    """Where each user's ratings start in the caller's matrix."""
    starts: Array
    filled: Array
    cuts: Array
    """For each word of users, how many items are in the bitsets."""


def lay_out(ratings: Ratings, threads: int) -> Layout:
    binary = ratings.weights is None
    ids = np.argsort(-ratings.squares, kind="stable")[: np.count_nonzero(ratings.squares)]
    number_type = np.uint16 if len(ids) <= NARROW_ITEMS else np.uint32
    item_numbers = np.zeros(len(ratings.squares), number_type)
    item_numbers[ids] = np.arange(len(ids))
    squares = ratings.squares[ids]

    # Weighted sums run from the lightest user on, as in the other methods, so all round alike.
    users = ratings.users_by_degree()[:: -1 if binary else 1]
    starts = np.append(0, np.diff(ratings.starts)[users].cumsum())
    cuts = _cuts(starts, squares if binary else squares[:0])
    tile_words = np.searchsorted(-cuts, -np.arange(0, cuts[0], TILE), side="left")
    tile_starts = np.append(0, tile_words.cumsum() * TILE)

    bounds = panel_bounds(starts, len(ids), _WORD)
    layout = Layout(
        ids=ids,
        squares=squares,
        lists=np.empty(len(ratings.items), item_numbers.dtype),
        weights=None if ratings.weights is None else np.empty_like(ratings.weights),
        span_starts=np.zeros((len(bounds) - 1, len(ids) + 2), np.uint32),
        spans=np.empty((len(ratings.items), 2), np.uint32),
        bits=_aligned_words(tile_starts[-1]),
        tile_starts=tile_starts,
    )
    plan = _Plan(item_numbers, ratings.starts[users], starts, np.empty_like(starts), cuts)

    def fill(_: int, panel: int) -> None:
        first, last, span_starts = bounds[panel], bounds[panel + 1], layout.span_starts[panel]
        _split_lists(layout, plan, ratings.items, first, last, span_starts)
        _sort_lists(layout, plan, ratings.weights, layout.weights, first, last, span_starts)

    # The lightest users' panels have the most to sort, and shouldn't be left for last.
    share(reversed(range(len(bounds) - 1)), threads, fill)
    return layout


def _cuts(starts: Array, degrees: Array) -> Array:
    """For each word of users, the items for which bitsets are cheaper than lists.

    If users pick items by popularity, item i's row visits `64 · p_i · Σ_{j≤i} p_j` counters for the
    word, against i words of bitsets. That only pays above a fixed density, which keeps the bitsets'
    size linear in the ratings.
    """
    word_shares = np.diff(np.append(starts[:-1:_WORD], starts[-1])) / starts[-1] / _WORD
    pull = degrees * degrees.cumsum() / np.arange(1, len(degrees) + 1)
    gains = _WORD * words_per_visit() * word_shares**2
    cuts: Array = (np.searchsorted(1 / pull, gains) + TILE // 2) // TILE * TILE
    return cuts


def _aligned_words(count: int) -> Array:
    """A vector that straddles two cache lines takes two loads."""
    words = np.zeros(count + _CACHE_LINE_WORDS, np.uint64)
    first: int = -(words.ctypes.data // words.itemsize) % _CACHE_LINE_WORDS
    return words[first:]


@kernel
def _split_lists(
    layout: Layout, plan: _Plan, items: Array, first: int, last: int, span_starts: Array
) -> None:
    """Fill each list from both ends, set the first part's bits, and count the second's items."""
    lists, bits, tile_starts = layout.lists, layout.bits, layout.tile_starts
    for user in range(first, last):
        start, end, cut = plan.starts[user], plan.starts[user + 1], plan.cuts[user // _WORD]
        head, tail = start, end - 1
        for caller_id in items[plan.sources[user] : plan.sources[user] + end - start]:
            item = plan.item_numbers[np.uint32(caller_id)]
            # Writing to both ends saves a branch that can't be predicted.
            lists[np.uint64(head)] = lists[np.uint64(tail)] = item
            head += item < cut
            tail -= item >= cut
        plan.filled[user] = head
        word, bit = user // _WORD * TILE, np.uint64(1) << np.uint64(user % _WORD)
        for item in lists[start:head]:
            bits[np.uint64(tile_starts[item // TILE] + word + item % TILE)] |= bit
        for item in lists[head:end]:
            span_starts[item + 2] += 1


@kernel
def _sort_lists(
    layout: Layout,
    plan: _Plan,
    caller_weights: Array | None,
    weights: Array | None,
    first: int,
    last: int,
    span_starts: Array,
) -> None:
    """Group the second parts by item, then hand them back item by item, which sorts them."""
    lists, spans = layout.lists, layout.spans
    span_starts[0] = span_starts[1] = plan.starts[first]
    for item in range(2, len(span_starts)):
        span_starts[item] += span_starts[item - 1]
    for user in range(first, last):
        end = plan.starts[user + 1]
        for place in range(plan.filled[user], end):
            span = span_starts[lists[place] + 1]
            span_starts[lists[place] + 1] = span + 1
            spans[span, 0], spans[span, 1] = user, plan.sources[user] + end - 1 - place
    for item in range(len(layout.ids)):
        for span in range(span_starts[item], span_starts[item + 1]):
            user = spans[span, 0]
            place = plan.filled[user]
            plan.filled[user] = place + 1
            lists[place] = item
            if weights is not None and caller_weights is not None:
                weights[place] = caller_weights[spans[span, 1]]
            spans[span, 0], spans[span, 1] = plan.starts[user], place
