"""Importing past runs, and a workload that is known by nothing else."""

import json
import time
import urllib.request
from datetime import UTC, datetime

import pytest

from tests.support.histories import DAY, running_shapes
from tests.support.site import Site
from whitebox_daemon.cli.runs_file import read_runs
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import MEMORY, TIME

MIB = 2**20
CLEAN = """finished,time,memory,outcome,ratings,users,items
2025-03-01T02:40,12m30s,6.5GiB,succeeded,20000,1300,270
2025-03-25T14:41,1h,,out_of_memory,,,
"""
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("6.5", "6,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "upper case": CLEAN.upper(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Runs finished, by night\n\n" + CLEAN,
    "padded": CLEAN.replace(",", " , "),
    "grouped digits": CLEAN.replace("20000,1300", '"20,000",1300.0'),
    "exponent": CLEAN.replace("20000", "2.0E+04"),
    "clock times": CLEAN.replace("12m30s", "0:12:30").replace("out_of_memory", "Out of memory"),
    "day first": CLEAN.replace("2025-03-01T", "01/03/2025 ").replace("2025-03-25T", "25/03/2025 "),
    "american": CLEAN.replace("2025-03-01T02:40", "3/1/25 2:40 AM").replace(
        "2025-03-25T14:41", "3/25/25 2:41 PM"
    ),
    "month names": CLEAN.replace("2025-03-01T", "1 March 2025 "),
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "runs.csv").write_bytes(text.encode(encoding))
    return read_runs(tmp_path / "runs.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form, encoding):
    first, second = read(tmp_path, SAVED[form].lstrip("\ufeff" * (encoding != "utf-8")), encoding)
    assert first.finished_seconds == datetime(2025, 3, 1, 2, 40).timestamp()
    assert first.used == {TIME: 750, MEMORY: 6656 * MIB}
    assert first.counts == {"ratings": 20000, "users": 1300, "items": 270}
    assert second == (datetime(2025, 3, 25, 14, 41).timestamp(), "out_of_memory", {TIME: 3600}, {})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6.5GiB", "6.5", "line 2: memory: '6.5' is not a size"),
        ("6.5GiB", "6,5GiB", "line 2: it has 8 cells"),
        ("6.5GiB", '"6.5GiB', "line 2: a quote never closes"),
        ("12m30s,6.5GiB", ",", "line 2: a run that succeeded needs"),
        ("2025-03-01T", "01/03/2025 ", "line 2: .* the day or the month first"),
        ("2025-03-25", "2999-03-25", "line 3: .* in the future"),
        ("out_of_memory", "crashed", "line 3: outcome 'crashed'"),
        ("1300", "-4", "line 2: users: '-4' is not a count"),
        ("20000", "20", "line 2: it has more users or items than ratings"),
        ("finished", "when", "has no header"),
        ("items", "users", "line 1: two columns are named users"),
        pytest.param("items\n", "items" + "\n" * MIB, "too large", id="oversized"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, old, new, message):
    with pytest.raises(WhiteboxError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def peak_of(users):
    return 200 * MIB + 8000 * users**2


@pytest.fixture
def site(tmp_path):
    """Users have joined over 60 days, and runs.csv has six runs of that time, without counts."""
    ratings = generate_ratings(400, 200, 8000).sort_values("user", kind="stable")
    start = time.time() - 60 * DAY
    ratings["timestamp"] = [int(start + 59 * DAY * n / len(ratings)) for n in range(len(ratings))]
    site = Site(tmp_path, ratings)
    site.write(len(ratings))
    site.configure(workloads={"nightly": {"table": "ratings", "quota": {"memory": "2GiB"}}})
    shape_at, lines = running_shapes(ratings), ["finished,time,memory"]
    for moment in (start + day * DAY for day in range(25, 55, 5)):
        finished = datetime.fromtimestamp(moment, UTC).isoformat()
        lines.append(f"{finished},5m,{peak_of(shape_at(moment).users)}B")
    (tmp_path / "runs.csv").write_text("\n".join(lines) + "\n")
    return site


def listed(site, name="nightly"):
    return json.loads(site.command("runs", name, "--json").stdout)["runs"]


def test_imported_runs_give_a_forecast_on_the_first_day_without_a_trial(site):
    site.record("--from", site.folder / "runs.csv", times=2)
    assert len(listed(site)) == 6
    assert "running trials" not in site.once()
    status = site.status()
    assert status["verdict"] == site.verdict() == "fits"
    assert status["memory_bytes"]["expected"] == pytest.approx(peak_of(400), rel=0.05)
    assert [breach["resource"] for breach in status["breaches"]] == ["memory"]
    grown = json.loads(site.command("what-if", "nightly", "--growth", "2", "--json").stdout)
    assert grown["verdict"] == "over"
    assert {"users", "limit"} <= {remedy["kind"] for remedy in grown["remedies"]}
    assert "has no trials" in site.command("refit", "nightly").stdout
    site.add_newcomers(400)
    assert site.verdict() in ("over", "at_risk")


def test_nothing_is_imported_from_a_file_with_a_bad_line(site):
    with (site.folder / "runs.csv").open("a") as file:
        file.write("yesterday,5m,1GiB\n")
    done = site.command("record", "nightly", "--from", site.folder / "runs.csv")
    assert done.returncode == 2
    assert "line 8" in done.stderr
    assert listed(site) == []


def test_a_run_keeps_the_table_that_it_was_on_though_no_daemon_counted_it(site):
    site.record("--memory", "1GiB")
    site.command("retrain", "nightly", "--", "true")
    site.add_newcomers(400)
    site.once()
    assert [run["table"]["users"] for run in listed(site)] == [400, 400]


def test_a_jump_after_an_import_is_seen_on_a_table_without_timestamps(site):
    ratings = site.ratings.drop(columns="timestamp")
    ratings[:2000].to_csv(site.table, index=False)
    site.record("--from", site.folder / "runs.csv")
    ratings.to_csv(site.table, index=False)
    site.once()
    assert site.status()["verdict"] in ("at_risk", "over")


def test_the_daemon_serves_such_a_workload_and_gives_its_runs_to_no_other(site):
    site.change("other", table="ratings", quota={"memory": "2GiB"})
    with site.daemon() as daemon:
        daemon.wait_for_ratings(site.written)
        site.record("--from", site.folder / "runs.csv")
        daemon.wait_for_verdict("fits")
        assert daemon.has_verdict("unknown", "other")
        with urllib.request.urlopen(daemon.url, timeout=60) as page:
            assert "as its recorded runs give it" in page.read().decode()
    del site.config["workloads"]["nightly"]
    site.change("new", table="ratings")
    site.once()
    assert listed(site, "other") == listed(site, "new") == []
    assert "needs 5 more recorded runs" in site.status("other")["reason"]
