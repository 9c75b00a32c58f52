"""`whitebox profile` on each layout, at one size and at ten times that: CPU time and peak memory.

python -m benchmarks.layouts [LAYOUT ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from scipy import io, sparse

ITEMS, EACH = 1000, 100
PROFILE = """
import json, resource, sys
from whitebox_daemon.cli import main
main(["profile", "--json", sys.argv[1]])
own, child = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
[peak] = [int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line]
print(json.dumps([sum(own[:2] + child[:2]), peak >> 10, child.ru_maxrss >> 10]))
"""


def ratings(count):
    """Each user rates about EACH different items."""
    random = np.random.default_rng(0)
    cells = np.cumsum(random.geometric(EACH / ITEMS, count))
    users, items = np.divmod(cells, ITEMS)
    return pd.DataFrame({"user": users, "item": items, "rating": random.integers(1, 6, count)})


def matrix(frame):
    return sparse.coo_array((frame.rating, (frame.user, frame.item)))


def pivot(frame, file):
    cells = pd.DataFrame(matrix(frame).toarray().astype(np.int8))
    cells.rename_axis("user").to_csv(file)


def blocks(frame, file):
    for item, block in frame.assign(day="2005-09-06").groupby("item"):
        file.write(
            f"{item}:\n{block.drop(columns='item').to_csv(header=False, index=False)}".encode()
        )


def lists(frame, file):
    for user, items in frame.groupby("user").item:
        file.write(f"{user} {' '.join(map(str, items.tolist()))}\n".encode())


def nested(frame, file):
    users = {
        f"u{user}": dict(zip(own.item.tolist(), own.rating.tolist(), strict=True))
        for user, own in frame.groupby("user")
    }
    file.write(json.dumps(users).encode())


def workbook(frame, file):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        sheet.append(row)
    book.save(file)


LAYOUTS = {
    "pivot": (pivot, 500_000),
    "blocks": (blocks, 500_000),
    "lists": (lists, 500_000),
    "matrix-market": (lambda frame, file: io.mmwrite(file, matrix(frame)), 500_000),
    "npz": (lambda frame, file: sparse.save_npz(file, matrix(frame).tocsr()), 500_000),
    "json-array": (lambda frame, file: frame.to_json(file, orient="records"), 300_000),
    "json-columns": (lambda frame, file: frame.to_json(file), 300_000),
    "json-nested": (nested, 300_000),
    "workbook": (workbook, 100_000),
}


def measured(write, count):
    frame = ratings(count)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings")
        with path.open("wb") as file:
            write(frame, file)
        printed = subprocess.check_output([sys.executable, "-c", PROFILE, path])
    shape, (cpu_seconds, peak, child_peak) = map(json.loads, printed.splitlines())
    assert (shape["users"], shape["items"], shape["ratings"]) == (*frame.nunique()[:2], count)
    child = f" and {child_peak} MiB in a child" if child_peak else ""
    return f"{count:>9,} ratings: {cpu_seconds:5.1f} s, {peak} MiB{child}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", choices=LAYOUTS)
    for name in parser.parse_args().layouts or LAYOUTS:
        write, count = LAYOUTS[name]
        print(
            f"{name:<14}", " | ".join(measured(write, n) for n in (count, 10 * count)), flush=True
        )


if __name__ == "__main__":
    main()
