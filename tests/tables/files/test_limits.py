"""Limits are held in a real process, whose peak memory is read afterwards."""

import gzip
import json
import subprocess
import sys

import pytest

from tests.support.ratings import lines, saved

PROFILE = """
import json, sys
from whitebox_daemon.cli import main
code = main(["profile", "--json", *sys.argv[1:]])
[peak] = [int(line.split()[1]) >> 10 for line in open("/proc/self/status") if "VmHWM" in line]
print(json.dumps({"code": code, "peak_mib": peak, "pandas": "pandas" in sys.modules}))
"""
GOOD = "user,item,rating\n" + "1,2,3\n" * 1000


def profile(path, *options):
    command = [sys.executable, "-c", PROFILE, path, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {"error": done.stderr} | {
        key: value for line in done.stdout.splitlines() for key, value in json.loads(line).items()
    }


def packed(start, repeated, mebibytes):
    member = gzip.compress((repeated * (2**20 // len(repeated))).encode())
    return gzip.compress(start.encode()) + member * mebibytes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (lambda: packed("", "x", 4000), [], "line 1: longer than 1 MiB"),
        (lambda: packed(GOOD, "x", 4000), [], "line 1002: longer than 1 MiB"),
        (lambda: packed(GOOD, f"1,{'2' * 58},3\n", 4000), [], "unpacks to over 200 times its size"),
        (lambda: packed(GOOD, "1,2,x\n", 4000), [], "not ratings, the first being r.csv line 1002"),
        (lambda: packed(GOOD, 'a review","of sorts\n', 4000), [], "line 1002: it has 2 fields"),
        (lambda: lines((n, 1) for n in range(2000)), ["--max-ids=1000"], "more than 1,000"),
    ],
    ids=["first line", "later line", "expansion", "rejected rows", "open quotes", "ids"],
)
def test_input_past_a_limit_is_refused_in_little_memory(content, options, message, tmp_path):
    result = profile(saved(tmp_path / "r.csv", content()), *options)
    assert message in result["error"]
    assert (result["code"], result["error"].count("\n")) == (2, 1)
    assert result["peak_mib"] < 400


def test_memory_does_not_grow_with_rows_and_pandas_stays_out(tmp_path):
    block = lines((n % 5003, n % 701, n % 5) for n in range(100_000))
    small, large = (profile(saved(tmp_path / "r.csv", block * times)) for times in (30, 150))
    assert (large["ratings"], large["users"], large["items"]) == (15_000_000, 5003, 701)
    # Four bytes a row would add 46 MiB.
    assert large["peak_mib"] - small["peak_mib"] < 40
    assert not large["pandas"]


def test_watching_a_table_imports_nothing_heavy(tmp_path):
    watch = """
import sys, pathlib
from whitebox_daemon.tables import TableSettings, open_table
for table in (None, "ratings"):
    open_table(TableSettings(path=pathlib.Path(sys.argv[1]), table=table)).change_token()
print(*{"numpy", "pyarrow", "pandas"} & set(sys.modules), end="")
"""
    command = [sys.executable, "-c", watch, saved(tmp_path / "r.csv", GOOD)]
    assert subprocess.check_output(command) == b""
