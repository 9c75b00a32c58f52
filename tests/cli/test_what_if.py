import json
import time
from datetime import date, timedelta

import pytest

from benchmarks.what_if import with_newcomers
from tests.support.histories import DAY
from tests.support.site import ALWAYS_QUIET, Site
from whitebox_daemon.cli import main
from whitebox_daemon.generated import generate_ratings

SVD = {"algorithm": "surprise.SVD", "params": {"n_epochs": 500}, "quota": {"time": "1h"}}


def growing_site(folder):
    start = int(time.time()) - 365 * DAY
    site = Site(folder, generate_ratings(1500, 500, 30_000, start_timestamp=start))
    site.write(30_000)
    site.change(**SVD)
    return site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """After one pass its table is gone, so every answer has to come from what was stored."""
    site = growing_site(tmp_path_factory.mktemp("site"))
    site.once()
    site.table.write_text("")
    return site


@pytest.fixture
def ask(site, capsys):
    def what_if(*words):
        assert (
            main(["what-if", "nightly", "--config", str(site.config_path), "--json", *words]) == 0
        )
        return json.loads(capsys.readouterr().out)

    return what_if


def fit_seconds(answer):
    return answer["phases"]["fit"]["time_seconds"]["expected"]


def test_with_nothing_changed_it_agrees_with_status(site, ask):
    answer, status = ask(), site.status()
    for key in ("table", "time_seconds", "memory_bytes", "verdict"):
        assert answer[key] == status[key]


def test_another_parameter_or_count_of_fits(ask):
    now = fit_seconds(ask())
    assert fit_seconds(ask("--param", "n_epochs=5000")) == pytest.approx(10 * now, rel=0.05)
    assert fit_seconds(ask("--fits", "3")) == pytest.approx(3 * now, rel=0.01)


@pytest.mark.parametrize("outcome", ["out_of_memory", "succeeded"])
def test_a_recorded_run_still_counts_with_another_count_of_fits(tmp_path, outcome):
    """The trials need about 120 MiB of the 4 GiB quota, so only the recorded run can break it."""
    site = Site(tmp_path)
    site.once()

    def verdict(fits):
        done = site.command("what-if", "nightly", "--json", "--fits", fits)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["verdict"]

    assert verdict("3") == "fits"
    site.record("--outcome", outcome, "--memory", "5GiB")
    assert verdict("3") == "over"
    site.change(fits=3)
    site.once()
    assert site.verdict() == verdict("2") == "over"


def test_another_size(ask):
    answer = ask("--growth", "4")
    assert answer["table"]["ratings"] == 120_000 and answer["table"]["users"] > 3000
    assert fit_seconds(answer) > 3.5 * fit_seconds(ask())


@pytest.mark.parametrize("users", ["2000", "2,000", "2k", "+500", "+33.33%"])
def test_a_count_or_a_change_of_users(ask, users):
    answer = ask("--users", users)
    assert [answer["table"][name] for name in ("users", "items", "ratings")] == [2000, 500, 40_000]
    assert "with 20.0 ratings each" in answer["assumed"]


def test_counts_change_the_table_of_a_date(ask):
    then, with_import = (
        ask("--date", "30d"),
        ask("--date", "30d", "--users", "-1k", "--items", "90"),
    )
    assert with_import["table"]["users"] == then["table"]["users"] - 1000
    assert with_import["table"]["items"] == 90 and then["assumed"] is None


def test_an_import_that_passes_the_host_is_given_remedies_from_stored_counts(ask):
    answer = ask(
        "--users", "+30k", "--ratings", "+600k", "--items", "+0", "--host-memory", "300MiB"
    )
    assert answer["verdict"] == "over"
    by_kind = {remedy["kind"]: remedy for remedy in answer["remedies"]}
    assert by_kind.keys() >= {"window", "users", "host"} and "limit" not in by_kind
    assert by_kind["window"]["dropped_ratings"] == 630_000 - by_kind["window"]["most"]


def test_it_foresees_the_forecast_after_an_import(tmp_path):
    frame = generate_ratings(3000, 500, 30_000)
    site = Site(tmp_path, frame)
    site.write(len(frame))
    site.change(algorithm="surprise.KNNBasic", schedule="0 2 * * *")
    site.once()
    text = site.command("what-if", "nightly", "--users", "+900").stdout
    assert "3,900 users" in text and "like the present ones" in " ".join(text.split())
    answer = json.loads(site.command("what-if", "nightly", "--users", "+900", "--json").stdout)
    with_newcomers(frame, "user", 900, None).to_csv(site.table, index=False)
    site.once()
    real = site.status()["memory_bytes"]["expected"]
    assert answer["memory_bytes"]["expected"] == pytest.approx(real, rel=0.03)


def test_a_date_can_be_given_either_way(ask):
    by_date, by_wait = (ask("--date", when) for when in (f"{date.today() + timedelta(90)}", "90d"))
    assert 35_000 < by_wait["table"]["ratings"] < 50_000
    assert by_date["table"]["ratings"] == pytest.approx(by_wait["table"]["ratings"], rel=0.01)
    assert fit_seconds(by_wait) > fit_seconds(ask())


def test_another_quota_keeps_the_one_not_named_and_its_remedy_fits(ask):
    endless = "--param", "n_epochs=500000"
    changes = *endless, "--max-time", f"{ask(*endless)['time_seconds']['expected'] / 2:.0f}s"
    answer = ask(*changes)
    assert answer["verdict"] == "over"
    epochs = answer["remedies"][0]["params"]["n_epochs"]
    assert ask(*changes, "--param", f"n_epochs={epochs}")["verdict"] == "fits"
    assert ask("--max-memory", "1MiB")["quota"] == {"time_seconds": 3600, "memory_bytes": 2**20}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nighty"], "nightly"),
        (["nightly", "--param", "n_epoch=3"], "did you mean n_epochs?"),
        (["nightly", "--date", "soon"], "neither a date"),
        (["nightly", "--date", "2001-01-01"], "in the past"),
        (["nightly", "--date", "9999-12-31"], "only reaches 730d ahead"),
        (["nightly", "--date", "9d", "--growth", "2"], "not allowed with"),
        (["nightly", "--users", "many"], "not a count"),
        (["nightly", "--users", "1.5"], "not a count"),
        (["nightly", "--items", "-500"], "leaves none of the table's 500 items"),
        (["nightly", "--users", "9k", "--ratings", "8k"], "need a rating each"),
        (["nightly", "--growth", "nan"], "not between"),
        (["nightly", "--growth", "0"], "not between"),
    ],
)
def test_a_bad_question_gets_one_line(site, words, message):
    done = site.command("what-if", *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_with_nothing_stored_it_runs_trials_unless_told_or_asked_not_to(tmp_path):
    site = growing_site(tmp_path)
    refused = site.command("what-if", "nightly", "--trials", "never")
    assert refused.returncode == 2 and "hasn't been counted" in refused.stderr

    done = site.command("what-if", "nightly", "--date", "30d")
    assert done.stdout.startswith("FITS  nightly"), done.stderr
    assert not site.state.exists()

    site.configure(trials=ALWAYS_QUIET)
    assert "quiet window" in site.command("what-if", "nightly").stderr
