"""Each function stores the same rows in one kind of source, and returns its settings."""

import csv
import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from itertools import count
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.databases import PASSWORD
from tests.support.ratings import saved
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.secret import Secret

_numbers = count()


def _csv(names, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([names, *rows])
    return text.getvalue()


def arrow_table(names, rows):
    columns = [[str(v) if isinstance(v, UUID) else v for v in c] for c in zip(*rows, strict=True)]
    return pa.table(columns or [pa.array([], pa.int64())] * len(names), names=names)


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _odd_name():
    return f'My "best" Ratings {next(_numbers)}'


def csv_file(folder, names, rows):
    return TableSettings(path=saved(folder / "r.csv", _csv(names, rows)))


def gzipped_tabs(folder, names, rows):
    packed = gzip.compress(_csv(names, rows, delimiter="\t").encode())
    return TableSettings(path=saved(folder / "r.tsv.gz", packed))


def zipped_utf16(folder, names, rows):
    text = _csv(names, rows, delimiter=";", quoting=csv.QUOTE_ALL)
    with zipfile.ZipFile(folder / "r.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "About these ratings")
        archive.writestr("export/r.csv", text.encode("utf-16"))
    return TableSettings(path=folder / "r.zip")


def json_lines(folder, names, rows):
    text = "".join(json.dumps(dict(zip(names, r, strict=True)), default=str) + "\n" for r in rows)
    return TableSettings(path=saved(folder / "r.jsonl", text))


def parquet_file(folder, names, rows):
    pq.write_table(arrow_table(names, rows), folder / "r.parquet", row_group_size=250)
    return TableSettings(path=folder / "r.parquet")


def csv_glob(folder, names, rows):
    for at in range(12):
        part = rows[len(rows) * at // 12 : len(rows) * (at + 1) // 12]
        saved(folder / f"part-{at}.csv", _csv(names, part))
    return TableSettings(path=folder / "part-*.csv")


def parquet_folder(folder, names, rows):
    table, half = arrow_table(names, rows), len(rows) // 2
    saved(folder / "parts/_SUCCESS", "")
    pq.write_table(table.slice(0, half), folder / "parts/part-0.snappy.parquet")
    pq.write_table(table.slice(half), folder / "parts/part-1.snappy.parquet")
    return TableSettings(path=folder / "parts")


def sqlite_table(folder, names, rows):
    name = _odd_name()
    with closing(sqlite3.connect(folder / "r.db")) as connection, connection:
        connection.execute(f"CREATE TABLE {_quoted(name)} ({', '.join(map(_quoted, names))})")
        connection.executemany(
            f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * len(names))})",
            ([str(v) if isinstance(v, UUID) else v for v in row] for row in rows),
        )
    return TableSettings(path=folder / "r.db", table=name)


def sqlite_query(folder, names, rows):
    stored = sqlite_table(folder, names, rows)
    query = f"select * from {_quoted(stored.table)} where 'a%b' like 'a%'; -- all of them"
    return TableSettings(url=f"sqlite:///{stored.path}", query=query)


def postgres_table(server, names, rows):
    name, kinds = _odd_name(), {int: "bigint", float: "real", str: "text", UUID: "uuid"}
    first = rows[0] if rows else [0] * len(names)
    columns = ", ".join(f"{_quoted(n)} {kinds[type(v)]}" for n, v in zip(names, first, strict=True))
    with server.connect() as connection:
        connection.execute(f"CREATE TABLE {_quoted(name)} ({columns})")
        with connection.cursor().copy(f"COPY {_quoted(name)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    return TableSettings(url=server.url, table=name, password=Secret(PASSWORD))


def postgres_query(server, names, rows):
    stored = postgres_table(server, names, rows)
    query = f"with every as (table {_quoted(stored.table)}) select * from every where 'a' like '%';"
    return TableSettings(url=server.url, query=query, password=stored.password)


def spark_path(cluster, folder, names, rows):
    return TableSettings(spark=cluster.address, path=parquet_folder(folder, names, rows).path)


IN_FILES = [
    csv_file,
    gzipped_tabs,
    zipped_utf16,
    json_lines,
    parquet_file,
    csv_glob,
    parquet_folder,
    sqlite_table,
    sqlite_query,
]
IN_POSTGRES = [postgres_table, postgres_query]
