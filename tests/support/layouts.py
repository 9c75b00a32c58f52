"""Each function writes the same ratings in one layout, with the tool that people use for it.

The rows are (user, item, rating), with whole numbers from 1 for ids, and no pair twice.
"""

import io
import json
from collections import defaultdict

import pandas as pd
from scipy import io as matrix_files
from scipy import sparse

from tests.support.ratings import lines, some_ratings


def distinct_ratings(count=300, seed=0):
    found = {(user, item - 990): rating for user, item, rating, _ in some_ratings(count, seed)}
    return [(*pair, rating) for pair, rating in found.items()]


def frame(rows):
    return pd.DataFrame(rows, columns=["userId", "movieId", "rating"])


def grouped(rows, side=0):
    groups = defaultdict(dict)
    for row in rows:
        groups[row[side]][row[1 - side]] = row[2]
    return groups


def pivoted(rows):
    return frame(rows).pivot(index="userId", columns="movieId", values="rating")


def _binary(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def matrix(rows, first_index=0):
    users, items, ratings = zip(*rows, strict=True)
    places = [[each - first_index for each in ids] for ids in (users, items)]
    return sparse.coo_array((ratings, places))


def blocks(rows, line="{},{},2005-09-06\n", side=1):
    return "".join(
        f"{outer}:\n" + "".join(line.format(*rating) for rating in ratings.items())
        for outer, ratings in grouped(rows, side).items()
    )


def _each_user(rows, line):
    return "".join(line(user, items) + "\n" for user, items in grouped(rows).items())


def _joined(mark, items):
    return mark.join(map(str, items))


def _by_user(rows, entries):
    return json.dumps({user: entries(items) for user, items in grouped(rows).items()})


def _objects(items):
    return [{"id": item, "rating": rating, "note": "a, b"} for item, rating in items.items()]


def _users(rows):
    return [{"id": u, "name": "Ann", "ratings": _objects(i)} for u, i in grouped(rows).items()]


DELIMITED = {
    "pivot": lambda rows: pivoted(rows).to_csv(),
    "pivot of zeros": lambda rows: pivoted(rows).fillna(0).to_csv(),
    "pivot of items": lambda rows: pivoted(rows).T.to_csv(na_rep="NA"),
    "pivot with three header rows": lambda rows: (
        frame(rows).pivot(index="userId", columns="movieId").to_csv()
    ),
    "pivot with totals": lambda rows: (
        frame(rows).pivot_table("rating", "userId", "movieId", margins=True).to_csv()
    ),
    "blocks": blocks,
    "lists": lambda rows: _each_user(rows, lambda user, items: _joined(",", [user, *items])),
    "lists with ratings": lambda rows: _each_user(
        rows, lambda user, items: _joined(",", [user, *(f"{i}:{r}" for i, r in items.items())])
    ),
}
TEXT = DELIMITED | {
    "lists in a field": lambda rows: _each_user(
        rows, lambda u, items: f"{u}\t{_joined(',', items)}"
    ),
    "pandas' lists": lambda rows: frame(rows).groupby("userId").movieId.agg(list).to_csv(),
    "Matrix Market": lambda rows: _binary(
        lambda file: matrix_files.mmwrite(file, matrix(rows, 1))
    ).decode(),
    "JSON records": lambda rows: frame(rows).to_json(orient="records"),
    "JSON records, indented": lambda rows: frame(rows).to_json(orient="records", indent=2),
    **{
        f"JSON {orient}": lambda rows, orient=orient: frame(rows).to_json(orient=orient)
        for orient in ("values", "columns", "index", "split", "table")
    },
    "JSON of lists": lambda rows: json.dumps(frame(rows).to_dict("list")),
    "nested": lambda rows: json.dumps(grouped(rows), indent=1),
    "nested with NaN": lambda rows: json.dumps(pivoted(rows).to_dict("index")),
    "nested and wrapped": lambda rows: json.dumps({"v": 1, "data": grouped(rows), "by": ["me"]}),
    "nested ids": lambda rows: _by_user(rows, list),
    "nested pairs": lambda rows: _by_user(rows, lambda items: list(items.items())),
    "nested objects": lambda rows: _by_user(rows, _objects),
    "an array of users": lambda rows: json.dumps(_users(rows), indent="\t"),
    "a user on each line": lambda rows: lines([json.dumps(user)] for user in _users(rows)),
}
BINARY = {
    **{
        kind: lambda rows, kind=kind: _binary(
            lambda f: sparse.save_npz(f, matrix(rows).asformat(kind))
        )
        for kind in ("csr", "csc", "coo")
    },
    "sheet": lambda rows: _binary(lambda file: frame(rows).to_excel(file, index=False)),
    "pivot on a sheet": lambda rows: _binary(pivoted(rows).to_excel),
}
LAYOUTS = TEXT | BINARY
