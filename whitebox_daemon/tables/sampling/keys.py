"""Seeded keys that decide what a sample takes.

They are whole-number arithmetic on ranks by degree, so that the same lines compute them on NumPy
arrays and build them as SQL. No product exceeds 2^63.
"""

from random import Random
from typing import Any

from whitebox_daemon.values.table import SampleSpec, Shape

_PRIME = 2**31 - 1
# Steps of the golden ratio leave no large gaps: any share is spread evenly over the ranking.
_GOLDEN_STEP = round(_PRIME * (5**0.5 - 1) / 2)


def takes_id(spec: SampleSpec, side: str, rank: Any, table: Shape) -> Any:
    share = spec.user_share if side == "user" else spec.item_share
    if spec.choice == "busiest":
        return rank < round(share * (table.users if side == "user" else table.items))
    seeds = Random(f"{side} {spec.seed}")
    key = (rank * _GOLDEN_STEP + seeds.randrange(_PRIME)) % _PRIME
    return (key if spec.choice == "even" else _scrambled(key, seeds)) < round(share * _PRIME)


def takes_pair(spec: SampleSpec, user_rank: Any, item_rank: Any) -> Any:
    seeds = Random(f"pair {spec.seed}")
    key = (user_rank * seeds.randrange(_PRIME) + item_rank * _GOLDEN_STEP) % _PRIME
    return _scrambled(key, seeds) < round(spec.rating_share * _PRIME)


def _scrambled(key: Any, seeds: Random) -> Any:
    for _ in range(2):
        key = (key * key + seeds.randrange(_PRIME)) % _PRIME
    return key
