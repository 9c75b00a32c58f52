"""Counting and sampling, in SQL that every engine runs. Each is one statement, so one snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from whitebox_daemon.tables.columns import FAULTS, WHOLE_NUMBER, Chosen
from whitebox_daemon.tables.earlier_shapes import UNITS, Stretches, believable_seconds
from whitebox_daemon.tables.sampling.keys import takes_id, takes_pair
from whitebox_daemon.tables.sql.dialect import Column, Dialect
from whitebox_daemon.values.table import SampleSpec, Shape

SIDES = ("user", "item")


@dataclass(frozen=True)
class _Term:
    """Records the arithmetic of `keys` as SQL."""

    sql: str

    def __str__(self) -> str:
        return self.sql

    def __add__(self, other: object) -> Self:
        return type(self)(f"({self} + {other})")

    def __mul__(self, other: object) -> Self:
        return type(self)(f"({self} * {other})")

    def __mod__(self, other: object) -> Self:
        return type(self)(f"({self} % {other})")

    def __lt__(self, other: object) -> str:
        return f"{self} < {other}"


def _first_true(tests: Sequence[str], first: int = 1) -> str:
    """By halving, the number of the first test that holds, where each implies all after it."""
    if not tests:
        return str(first)
    half = len(tests) // 2
    before, after = (
        _first_true(tests[:half], first),
        _first_true(tests[half + 1 :], first + half + 1),
    )
    return f"CASE WHEN {tests[half]} THEN {before} ELSE {after} END"


class Queries:
    def __init__(
        self, dialect: Dialect, relation: str, columns: Sequence[Column], chosen: Chosen
    ) -> None:
        self.chosen = chosen
        self._dialect = dialect
        self._source = f"{relation} AS source"
        self._columns = columns
        self._roles = {role: columns[at] for role, at in chosen.positions().items()}
        self._tests = {side: dialect.is_id(self._roles[side]) for side in SIDES}
        if "rating" in self._roles:
            self._tests["rating"] = dialect.is_rating(self._roles["rating"])
        self._accepted = " AND ".join(f"({test})" for test in self._tests.values())

    def shape(self) -> str:
        """Per side: its name, all rows, ids, ratings, squares, top degree, id bytes, top id, and
        how many ids are not whole numbers."""
        spelt = self._spelt("id")
        is_whole = self._dialect.matches(spelt, WHOLE_NUMBER)
        return " UNION ALL ".join(
            f"""SELECT '{side}', SUM(stored), COUNT(CASE WHEN degree > 0 THEN 1 END), SUM(degree),
              SUM(CAST(degree AS {self._dialect.real_type}) * degree), MAX(degree),
              SUM(degree * OCTET_LENGTH({spelt})),
              MAX(CASE WHEN degree > 0 AND {is_whole} THEN CAST({spelt} AS BIGINT) END),
              COUNT(CASE WHEN degree > 0 AND NOT {is_whole} THEN 1 END)
            FROM ({self._degrees(side)}) AS degrees"""
            for side in SIDES
        )

    def first_rejected(self) -> str:
        """Its position, and what is wrong with it."""
        cases = " ".join(
            f"WHEN ({test}) IS NOT TRUE THEN '{FAULTS[role]}'" for role, test in self._tests.items()
        )
        return f"""SELECT place, fault FROM (
              SELECT {self._dialect.position} AS place, CASE {cases} END AS fault
              FROM {self._source}
            ) AS checked WHERE fault IS NOT NULL LIMIT 1"""

    def sample(self, spec: SampleSpec, shape: Shape) -> str:
        """As text: user, item, their ranks, rating, and for a native sample every column.

        The source is read once. The engine sets its rows aside, and ranks the ids from those.
        """
        dialect = self._dialect
        values = [dialect.text(self._roles["rating"]) if "rating" in self._roles else "'1'"]
        values += map(dialect.text, self._columns if spec.native else [])
        named = ", ".join(f"{value} AS value_{at}" for at, value in enumerate(values))
        answer = [self._spelt(name) for name in ("user_id", "item_id", "user_rank", "item_rank")]
        answer += (f"value_{at}" for at in range(len(values)))
        ids = ", ".join(f"{self._id(side)} AS {side}_id" for side in SIDES)
        rank = "CAST(ROW_NUMBER() OVER (ORDER BY COUNT(*) DESC, {0}_id) - 1 AS BIGINT)"
        joins = " ".join(
            f"""JOIN (
              SELECT {side}_id AS id, {rank.format(side)} AS {side}_rank
              FROM whitebox_rows GROUP BY {side}_id
            ) AS {side}s ON {side}s.id = {side}_id"""
            for side in SIDES
        )
        return f"""WITH whitebox_rows AS (
              SELECT {dialect.position} AS place, {ids}, {named}
              FROM {self._source} WHERE {self._accepted}
            ) SELECT {", ".join(f"{sql} AS c{at}" for at, sql in enumerate(answer))}
            FROM whitebox_rows {joins} WHERE {self._candidates(spec, shape)} ORDER BY place"""

    def span(self) -> str:
        return f"SELECT MIN(seconds), MAX(seconds) FROM ({self._timed()}) AS timed"

    def added(self, stretches: Stretches) -> str:
        """Per side and stretch, counted from 1, the fields of `earlier_shapes.Added`."""
        first, last = stretches.first_seconds, stretches.last_seconds
        stretch = f"""CASE WHEN seconds >= {last} THEN {stretches.count}
            WHEN seconds > {first} THEN CEIL((seconds - {first}) / {stretches.step_seconds})
            ELSE 1 END"""
        return self._added(SIDES, stretch, f"({self._timed()}) AS timed")

    def degree_counts(self, side: str) -> str:
        return f"""SELECT degree, COUNT(*) FROM ({self._degrees(side)}) AS degrees
            WHERE degree > 0 GROUP BY degree"""

    def added_by_minimums(self, side: str, minimums: Sequence[int]) -> str:
        """As `added`, for the other side, by the first of the falling `minimums` met."""
        level = _first_true([f"degree >= {least}" for least in minimums[:-1]])
        ids = ", ".join(f"{self._id(each)} AS {each}_id" for each in SIDES)
        joined = f"""(SELECT {ids} FROM {self._source} WHERE {self._accepted}) AS accepted JOIN (
              SELECT id, {level} AS id_level
              FROM ({self._degrees(side)}) AS degrees WHERE degree > 0
            ) AS levels ON levels.id = {side}_id"""
        return self._added([each for each in SIDES if each != side], "id_level", joined)

    def age_counts(self, last_seconds: float, step_seconds: int) -> str:
        """How many ratings lie each number of steps before the newest."""
        return f"""SELECT steps, COUNT(*) FROM (
              SELECT CEIL(({last_seconds} - seconds) / {step_seconds}) AS steps
              FROM ({self._timed()}) AS timed WHERE seconds <= {last_seconds}
            ) AS aged GROUP BY steps"""

    def added_by_windows(self, last_seconds: float, lengths: Sequence[int]) -> str:
        """As `added`, by the shortest window that holds a rating. Undated ones come after all."""
        level = _first_true([f"seconds >= {last_seconds - length}" for length in lengths])
        timed = f"({self._timed()} {self._dialect.computed_once}) AS timed"
        return self._added(SIDES, level, timed)

    def _added(self, sides: Sequence[str], stretch: str, relation: str) -> str:
        return " UNION ALL ".join(
            f"""SELECT '{side}', stretch, COUNT(CASE WHEN degree = gained THEN 1 END), SUM(gained),
              SUM(CAST(gained AS {self._dialect.real_type}) * (2 * degree - gained)), MAX(degree)
            FROM (
              SELECT stretch, gained, SUM(gained) OVER (PARTITION BY id ORDER BY stretch) AS degree
              FROM (
                SELECT id, stretch, COUNT(*) AS gained FROM (
                  SELECT {side}_id AS id, {stretch} AS stretch FROM {relation}
                ) AS placed GROUP BY id, stretch
              ) AS gains
            ) AS running GROUP BY stretch"""
            for side in sides
        )

    def _id(self, side: str) -> str:
        return self._dialect.id(self._roles[side])

    def _spelt(self, value: str) -> str:
        return f"CAST({value} AS {self._dialect.text_type})"

    def _degrees(self, side: str) -> str:
        return f"""SELECT id, COUNT(*) AS stored, COUNT(accepted) AS degree FROM (
              SELECT {self._id(side)} AS id, CASE WHEN {self._accepted} THEN 1 END AS accepted
              FROM {self._source}
            ) AS marked GROUP BY id"""

    def _timed(self) -> str:
        earliest, latest = believable_seconds()
        units = " ".join(f"WHEN moment >= {least} THEN {unit}" for least, unit in UNITS.items())
        return f"""SELECT user_id, item_id,
              CASE WHEN seconds BETWEEN {earliest} AND {latest} THEN seconds END AS seconds
            FROM (
              SELECT user_id, item_id, moment / CASE {units} ELSE 1 END AS seconds FROM (
                SELECT {self._id("user")} AS user_id, {self._id("item")} AS item_id,
                  {self._dialect.time(self._roles["timestamp"])} AS moment
                FROM {self._source} WHERE {self._accepted}
              ) AS stamped
            ) AS scaled"""

    def _candidates(self, spec: SampleSpec, shape: Shape) -> str:
        """The same rows as `selection.candidates` takes."""
        tests, also = ["1 = 1"], []
        for side, share, limit, largest in (
            ("user", spec.user_share, spec.user_id_limit, shape.largest_user_id),
            ("item", spec.item_share, spec.item_id_limit, shape.largest_item_id),
        ):
            number = f"CAST({side}_id AS BIGINT)"
            if share < 1:
                tests.append(takes_id(spec, side, _Term(f"{side}_rank"), shape))
            if largest is not None and limit is not None:
                tests.append(f"{number} <= {limit}")
            if largest is not None and spec.largest_ids:
                also.append(f"{number} = {largest}")
        if spec.rating_share < 1:
            tests.append(takes_pair(spec, _Term("user_rank"), _Term("item_rank")))
        return " OR ".join([" AND ".join(tests), *also])
