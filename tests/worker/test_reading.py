"""Forecasts for tables in their own formats, against plain retrains that load them with pandas."""

import subprocess
import sys

import pytest

from tests.support.estimates import estimate
from tests.support.ratings import opened
from whitebox_daemon.generated import generate_ratings

ALS = "implicit.AlternatingLeastSquares"
# Plainly over, so that the round ends with its pilot, and the memory is extrapolated from that.
BRIEFLY = ("--param", "iterations=1", "--param", "factors=4", "--max-time", "0.001s")
RETRAIN = """
import glob, sys
import implicit, pandas as pd, scipy.sparse
path, three = sys.argv[1], ["user", "item", "rating"]
frame = {load}
codes = [frame[side].factorize()[0] for side in ("user", "item")]
matrix = scipy.sparse.csr_matrix((frame["rating"].to_numpy("float32"), codes))
implicit.als.AlternatingLeastSquares(factors=4, iterations=1).fit(matrix, show_progress=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def real_bytes(path, load):
    command = [sys.executable, "-c", RETRAIN.format(load=load), path]
    return 1024 * int(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture(autouse=True)
def quick_blas(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def frame():
    return generate_ratings(8000, 2000, 600_000)[["user", "item", "rating"]]


def with_reviews(frame):
    return frame.assign(review="a long review " * 25 + frame["user"].astype(str))


def json_lines(frame, path):
    frame[:200_000].to_json(path, orient="records", lines=True)


def long_text(frame, path):
    with_reviews(frame[:200_000]).to_csv(path, index=False)


def one_row_of_text_ids(frame, path):
    path.write_text(frame.to_csv(index=False) + "guest,gift-card,3\n")


def text_ids_since_lately(frame, path):
    late = frame[-5000:].assign(user="u" + frame["user"][-5000:].astype(str))
    path.write_text(frame[:-5000].to_csv(index=False) + late.to_csv(index=False, header=False))


def double_colons(frame, path):
    path.write_text(frame[:200_000].to_csv(index=False).replace(",", "::"))


def wide_parquet(frame, path):
    with_reviews(frame[:200_000]).to_parquet(path)


def packed_parts(frame, path):
    path.mkdir()
    for part in range(3):
        rows = frame[70_000 * part : 70_000 * (part + 1)]
        rows.to_json(path / f"{part}.jsonl.gz", orient="records", lines=True)


@pytest.mark.parametrize(
    ("save", "plain", "other"),
    [
        (json_lines, "pd.read_json(path, lines=True)", None),
        (long_text, "pd.read_csv(path, usecols=three)", "pd.read_csv(path)"),
        (one_row_of_text_ids, "pd.read_csv(path)", None),
        (text_ids_since_lately, "pd.read_csv(path)", None),
        (double_colons, "pd.read_csv(path, sep='::')", None),
        (wide_parquet, "pd.read_parquet(path, columns=three)", "pd.read_parquet(path)"),
        (
            packed_parts,
            "pd.concat(pd.read_json(p, lines=True) for p in glob.glob(path + '/*'))",
            None,
        ),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_memory_is_that_of_loading_the_table_as_it_is(frame, tmp_path, save, plain, other):
    path = tmp_path / "ratings"
    save(frame, path)
    memory, real = estimate(path, ALS, *BRIEFLY)["memory_bytes"], real_bytes(path, plain)
    assert memory["expected"] == pytest.approx(real, rel=0.1)
    most = real_bytes(path, other) if other else real
    assert most <= memory["high"] <= 1.4 * most


def test_a_file_that_pandas_misreads_is_still_forecast(tmp_path):
    rows = (f'"a \\"b\\", c",{row % 50},{row % 31},3\n' for row in range(500))
    path = tmp_path / "ratings.csv"
    path.write_text("review,user,item,rating\n" + "".join(rows))
    assert estimate(path, ALS, *BRIEFLY)["memory_bytes"]


def test_ids_that_pandas_takes_for_missing_are_still_forecast(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\n" + "".join(f"{user},1,3\n" for user in ("NA", "DE", "FR")))
    assert estimate(path, "surprise.NormalPredictor", "--max-time", "0.001s")["memory_bytes"]


def test_another_format_other_columns_or_wider_rows_are_not_like_the_trials(frame, tmp_path):
    def shape(text):
        (tmp_path / "ratings").write_text(text)
        return opened(tmp_path / "ratings").scan()

    few = frame[:2000].assign(note="ok")
    tried = shape(few.to_csv(index=False))
    assert shape(frame[:2900].assign(note="ok").to_csv(index=False)).has_ids_like(tried)
    for text in (
        few.to_json(orient="records", lines=True),
        few.assign(more=1).to_csv(index=False),
        few.assign(note="a long review " * 5).to_csv(index=False),
    ):
        assert not shape(text).has_ids_like(tried)
        assert shape(text).is_no_lighter_than(tried)
