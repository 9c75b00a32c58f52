"""What lies behind a PostgreSQL table, view or query, as its plan and the catalogue tell.

Tables are looked up by their rows in the catalogue: naming one needs rights on its schema, which
a role that reads through a view may lack.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from whitebox_daemon.tables.sql.dialect import literal
from whitebox_daemon.tables.sql.engine import Engine

_CALL = re.compile(r'(?:"((?:[^"]|"")+)"|([\w$]+))\(')


class Plan:
    def __init__(self, engine: Engine, relation: str) -> None:
        self._engine = engine
        [(answer,)] = engine.rows(
            f"EXPLAIN (FORMAT JSON, VERBOSE, COSTS OFF) SELECT * FROM {relation} AS source"
        )
        self._nodes = list(_nodes(answer[0]["Plan"]))

    @property
    def text(self) -> str:
        """Changes when a view or a row-level policy is redefined."""
        return json.dumps(self._nodes[0])

    @property
    def is_whole_table(self) -> bool:
        """Anything else may depend on the clock."""
        top = self._nodes[0]
        return top["Node Type"] == "Seq Scan" and not {"Filter", "Plans"} & top.keys()

    def hides_sources(self) -> bool:
        """Whether rows may depend on more than the tables that the plan names.

        A plan doesn't show what a foreign server, or a function that a user wrote, reads.
        """
        if any(map(_is_opaque, self._nodes)):
            return True
        calls = (call for text in _expressions(self._nodes) for call in _CALL.findall(text))
        names = {literal(quoted.replace('""', '"') or bare) for quoted, bare in calls}
        return bool(names) and bool(
            self._engine.rows(
                f"""SELECT 1 FROM pg_catalog.pg_proc
                JOIN pg_catalog.pg_language AS language ON language.oid = prolang
                WHERE proname IN ({", ".join(names)}) AND lanname NOT IN ('c', 'internal')
                AND pronamespace <> CAST('pg_catalog' AS regnamespace) LIMIT 1"""
            )
        )

    def stored_bytes(self) -> int:
        sizes = self._of_tables("pg_relation_size(class.oid)")
        return sum(size or 0 for _, _, size in sizes)

    def writes(self, count_last_pages: bool) -> object:
        """The write counters lag by some seconds; a table's last page shows an append at once."""
        tables = self._of_tables(
            """pg_relation_size(class.oid) / CAST(current_setting('block_size') AS INTEGER),
            has_table_privilege(class.oid, 'SELECT') AND has_schema_privilege(space.oid, 'USAGE'),
            pg_relation_filenode(class.oid), pg_stat_get_tuples_inserted(class.oid),
            pg_stat_get_tuples_updated(class.oid), pg_stat_get_tuples_deleted(class.oid)"""
        )
        quote = self._engine.dialect.quote
        counts = [
            f"""(SELECT COUNT(*) FROM ONLY {quote(schema)}.{quote(name)}
            WHERE ctid >= '({pages - 1},0)')"""
            for schema, name, pages, may_read, *_ in tables
            if pages and may_read and count_last_pages
        ]
        return tables, counts and self._engine.rows(f"SELECT ARRAY[{', '.join(counts)}]")

    def _of_tables(self, facts: str) -> list[Any]:
        """For each table in the plan: its schema, its name and these facts."""
        names = {
            f"({literal(node['Schema'])}, {literal(node['Relation Name'])})"
            for node in self._nodes
            if "Relation Name" in node
        }
        if not names:
            return []
        return self._engine.rows(
            f"""SELECT nspname, relname, {facts} FROM pg_catalog.pg_class AS class
            JOIN pg_catalog.pg_namespace AS space ON space.oid = relnamespace
            WHERE (nspname, relname) IN (VALUES {", ".join(names)}) ORDER BY 1, 2"""
        )


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("Plans", ()):
        yield from _nodes(child)


def _is_opaque(node: dict[str, Any]) -> bool:
    kind = node["Node Type"]
    return kind in ("Foreign Scan", "Function Scan") or (
        kind == "Custom Scan" and "Plans" not in node
    )


def _expressions(nodes: list[dict[str, Any]]) -> Iterator[str]:
    for node in nodes:
        for value in node.values():
            values = value if isinstance(value, list) else [value]
            yield from (text for text in values if isinstance(text, str))
