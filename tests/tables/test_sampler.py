from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.ratings import opened, sample_rows
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import SampleSpec


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "r.csv"
    generate_ratings(2000, 1500, 60_000).to_csv(path, index=False)
    return opened(path)


@pytest.fixture
def sampler(table, tmp_path):
    with table.sampler(tmp_path) as sampler:
        yield sampler


def test_an_even_share_keeps_the_heavy_tail_better_than_a_random_one(table, sampler):
    def mean_error(choice):
        shapes = [sampler.draw(SampleSpec(0.1, choice=choice, seed=n)).shape for n in range(30)]
        return sum(abs(shape.ratings / 6000 - 1) for shape in shapes) / 30, shapes

    (even, shapes), (random, _) = mean_error("even"), mean_error("random")
    assert all(abs(shape.users - 200) <= 3 for shape in shapes)
    assert even < random / 2 < 0.06


def test_the_busiest_users_keep_all_their_ratings(sampler):
    def degrees(spec):
        return sorted(Counter(row[0] for row in sample_rows(sampler.draw(spec).path)[1]).values())

    every = degrees(SampleSpec())
    assert degrees(SampleSpec(0.1, choice="busiest")) == every[-round(len(every) / 10) :]


@pytest.mark.parametrize("choice", ["even", "random"])
def test_the_three_shares_are_independent(choice, sampler):
    specs = [SampleSpec(0.5, 0.5, 0.5, choice=choice, seed=seed) for seed in range(20)]
    sizes = [sampler.draw(spec).shape.ratings for spec in specs]
    assert sum(sizes) / 20 == pytest.approx(60_000 / 8, rel=0.05)
    assert len(set(sizes)) > 15


@pytest.mark.parametrize(
    "spec",
    [
        SampleSpec(0.4, user_id_limit=900),
        SampleSpec(0.2, seed=1, user_id_limit=900),
        SampleSpec(0.2, choice="random", user_id_limit=900),
        SampleSpec(0.2, native=True, user_id_limit=900),
        SampleSpec(0.2, largest_ids=True, user_id_limit=900),
        SampleSpec(0.2),
    ],
)
def test_a_reserve_never_changes_a_sample(spec, sampler):
    direct = sample_rows(sampler.draw(spec).path)
    sampler.reserve(SampleSpec(0.3, user_id_limit=1000))
    assert sample_rows(sampler.draw(spec).path) == direct


def test_parquet_samples_keep_their_types(tmp_path):
    columns = {
        "user": pa.array(["007", "7"]).dictionary_encode(),
        "item": pa.array([1, 2], pa.int16()),
        "rating": pa.array([0.1, 4], pa.float32()),
        "tags": pa.array([["a"], []]),
    }
    pq.write_table(pa.table(columns), tmp_path / "r.parquet", compression="zstd")
    with opened(tmp_path / "r.parquet").sampler(tmp_path) as sampler:
        clean, native = (sampler.draw(SampleSpec(native=own)).path for own in (False, True))
        assert pq.read_table(native) == pq.read_table(tmp_path / "r.parquet")
        assert pq.read_metadata(native).row_group(0).column(0).compression == "ZSTD"
        frame = pd.read_parquet(clean)
    assert frame["user"].tolist() == ["007", "7"]
    assert frame.dtypes.astype(str).tolist()[1:] == ["int16", "float32"]


def test_ids_that_pandas_turned_into_floats(tmp_path):
    columns = {"user": [1e15, 2.0, float("nan")], "item": [1, 1, 1], "liked": [True, False, True]}
    pq.write_table(pa.table(columns), tmp_path / "r.parquet")
    shape = opened(tmp_path / "r.parquet").scan()
    assert (shape.ratings, shape.rejected_rows, shape.largest_user_id) == (2, 1, 10**15)
