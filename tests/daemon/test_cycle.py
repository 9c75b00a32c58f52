"""Real scans and trials, under a clock that the test moves."""

import json
import time

import pytest

from tests.support.site import ALWAYS_QUIET, Site, stored_shapes
from whitebox_daemon.config import load
from whitebox_daemon.daemon.cycle import has_news, run_pass
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.cycle.start import load_watches, snapshot_of
from whitebox_daemon.daemon.state import private
from whitebox_daemon.execution.obstacles import announce_retrain
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.history import store
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.resources import TIME

DAY = 86400


class Passes:
    def __init__(self, site):
        self.site, self.now = site, time.time()

    def restart(self):
        self.config = load(self.site.config_path)
        private.claim(self.config).close()
        store.prepare(self.config.state_dir)
        self.shared = Shared(self.config, clock=lambda: self.now)
        self.watches = load_watches(self.shared)
        return self

    def after(self, seconds=1):
        self.now += seconds
        for watch in self.watches.values():
            run_pass(watch)
        return self.status

    @property
    def status(self):
        return snapshot_of(self.shared, self.watches).workloads["nightly"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_trials_are_run_again_only_when_they_no_longer_serve(site):
    passes = Passes(site).restart()
    first = passes.after().trials_run
    assert first > 0
    site.grow(400)
    assert passes.after(6 * DAY).trials_run == first
    assert (refitted := passes.after(DAY).trials_run) > first
    site.grow(3000)
    assert (outgrown := passes.after().trials_run) > refitted
    assert passes.restart().after().trials_run == outgrown


def test_trials_of_other_parameters_or_another_table_never_give_fits(site):
    passes = Passes(site).restart()
    assert passes.after().forecast.verdict == "fits"
    site.configure(trials=ALWAYS_QUIET)
    site.grow(400)
    assert passes.restart().after(8 * DAY).forecast.verdict == "fits"

    site.change(params={"bsl_options": {"n_epochs": 500}})
    assert passes.restart().status.forecast.verdict == "unknown"
    forecast = passes.after().forecast
    assert (forecast.verdict, forecast.cost.of(TIME)) == ("unknown", None)
    assert "quiet window" in forecast.reason

    site.change(params={})
    assert passes.restart().after().forecast.verdict == "fits"
    site.table.rename(site.folder / "another.csv")
    site.configure(tables={"ratings": {"path": "another.csv"}})
    assert passes.restart().status.forecast.verdict == "unknown"
    assert passes.after().forecast.verdict == "unknown"


def test_no_trial_runs_during_a_retrain_or_past_the_daily_budget(site):
    site.configure(trials={"daily_budget": "10m", "min_free_memory": "1MiB"})
    passes = Passes(site).restart()
    with announce_retrain(site.state):
        assert "a retrain is running" in passes.after().forecast.reason
        assert not has_news(passes.watches["ratings"])
    assert has_news(passes.watches["ratings"])

    with store.writing(site.state) as history:
        history.spend("another", 600, passes.now)
    assert "daily budget" in passes.restart().after(DAY - 60).forecast.reason
    assert passes.status.trial_seconds == 0
    assert passes.after(60).forecast.verdict == "fits"
    with reading(site.state) as history:
        assert history.spent_seconds(passes.now) == passes.status.trial_seconds > 0


def test_a_round_is_cut_short_when_the_daily_budget_runs_out(site):
    site.configure(trials={"daily_budget": "10ms", "min_free_memory": "1MiB"})
    status = Passes(site).restart().after()
    assert status.forecast.verdict == "unknown" and "daily budget" in status.forecast.reason
    assert status.errors == 0 and site.leftovers() == []


def test_a_failing_trainer_is_tried_less_and_less_often(site):
    site.configure(tables={"ratings": {"path": "ratings.csv"}})
    site.configure(workloads={"nightly": {"table": "ratings", "command": ["false", "{ratings}"]}})
    site.change(sandbox=False)
    passes = Passes(site).restart()
    errors = [passes.after(seconds).errors for seconds in (1, 60, 300, 600, 900)]
    assert errors == [1, 1, 2, 2, 3]


def test_the_first_day_knows_the_past_and_warns_of_a_breach_ahead(tmp_path):
    ratings = generate_ratings(4000, 500, 30_000, start_timestamp=int(time.time()) - 365 * DAY)
    site = Site(tmp_path, ratings)
    site.write(len(ratings))
    site.change(algorithm="surprise.KNNBasic", quota={"memory": "800MiB"}, horizon="1d")
    passes = Passes(site).restart()
    forecast = passes.after().forecast
    shapes = stored_shapes(passes.config)
    assert len(shapes) > 20 and shapes[0].timestamp_seconds < passes.now - 300 * DAY
    assert forecast.verdict == "fits" and forecast.breaches and not forecast.breach_within_horizon

    site.change(horizon="365d", schedule="0 3 * * *")
    first_run = passes.restart().after().forecast.next_run_seconds
    with reading(site.state) as history:
        (standing,) = history.standing_alerts()
    assert standing.alert.kind == "breach_ahead"
    assert "Expect it to outgrow its memory quota between" in standing.alert.text

    assert passes.after(first_run - passes.now + 7200).forecast.next_run_seconds > first_run
    past = json.loads(site.command("status", "--history", "nightly", "--json").stdout)
    assert past["forecasts"][-1]["timestamp_seconds"] == passes.now
