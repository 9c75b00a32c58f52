from datetime import UTC, datetime

import pytest

from tests.support.site import Site
from whitebox_daemon.cli import main
from whitebox_daemon.history.commands import forget_real_run
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.resources import CPU, MEMORY, TIME


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def record(site, *words):
    try:
        return main(["record", "--config", str(site.config_path), *words])
    except SystemExit as stop:
        return stop.code


def runs(site):
    with reading(site.state) as history:
        return history.real_runs("nightly")


def test_figures_from_elsewhere_are_stored_with_the_table_of_their_day(site):
    site.once()
    halfway = int(site.ratings["timestamp"].iloc[site.written // 2])
    finished = datetime.fromtimestamp(halfway, UTC).isoformat()
    assert record(site, "nightly", "--time", "1m30s", "--memory", "2GiB", "--cpu-time", "80s") == 0
    assert record(site, "nightly", "--memory", "1GiB", "--finished", finished) == 0
    old, new = runs(site)
    assert new.used == {TIME: 90, CPU: 80, MEMORY: 2 << 30}
    assert (new.outcome, new.shape.ratings) == ("succeeded", site.written)
    assert new.predicted.get(MEMORY) is not None
    assert (old.finished_seconds, old.used, old.predicted) == (halfway, {MEMORY: 1 << 30}, {})
    assert old.shape.ratings == pytest.approx(site.written / 2, rel=0.1)

    assert record(site, "nightly", "--outcome", "out-of-memory") == 0
    site.once()
    assert site.status()["verdict"] == "over"


def test_a_run_keeps_the_forecast_of_its_day_however_the_table_has_grown_since(site):
    site.ratings = site.ratings.drop(columns="timestamp")
    site.write(site.written)
    site.once()
    stood, ratings = site.status()["memory_bytes"]["expected"], site.written
    finished = datetime.now(UTC).isoformat()
    for rows, is_counted in ((1, False), (0, True), (1000, True)):
        site.grow(rows)
        if is_counted:
            site.once()
        assert record(site, "nightly", "--memory", "1GiB", "--finished", finished) == 0
        (run,) = runs(site)
        assert run.shape.ratings == ratings
        assert run.predicted[MEMORY].expected == pytest.approx(stood, rel=1e-4)
        forget_real_run(site.state, run.id)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nightly"], "give --time or --memory"),
        (["nightyl", "--time", "1s"], "has no workload 'nightyl'"),
        (["nightly", "--memory", "12"], "write it like 512MiB"),
        (["nightly", "--time", "0s"], "more than zero"),
        (["nightly", "--outcome", "crashed"], "invalid choice"),
        (["nightly", "--time", "1s", "--finished", "yesterday"], "write it like 2026-"),
        (["nightly", "--time", "1s", "--finished", "2999-01-01"], "in the future"),
    ],
)
def test_bad_figures_are_refused(site, capsys, words, message):
    assert record(site, *words) == 2
    assert message in capsys.readouterr().err
    assert not runs(site)
