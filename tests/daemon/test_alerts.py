from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.statuses import full_status
from whitebox_daemon.daemon.cycle.alerts import Patience, advance
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.resources import MEMORY, TIME

FORECAST = full_status().forecast
DAMPING = 3


def announced(forecasts, kind="quota"):
    """What each of them, a second apart, makes known."""
    standing, alerts = None, []
    for now, forecast in enumerate(forecasts, start=1):
        standing, alert = advance("svd", kind, standing, forecast, now, Patience(DAMPING, 2))
        alerts.append(alert)
    return alerts


def verdicts(words):
    return [replace(FORECAST, verdict=word) for word in words]


@pytest.mark.parametrize(
    ("seen", "told"),
    [
        ("fits at_risk at_risk over over", "- at_risk - over -"),
        ("over fits fits fits fits fits", "over - - - fits -"),
        ("over fits fits over fits fits over", "over - - - - - -"),
        ("over at_risk at_risk at_risk at_risk over", "over - - - at_risk over"),
        ("over unknown unknown unknown unknown over", "over - - - - -"),
        ("over fits fits unknown fits fits", "over - - - - -"),
        ("unknown fits unknown no_quota", "- - - -"),
    ],
)
def test_worse_is_told_at_once_and_better_once_it_lasts(seen, told):
    alerts = announced(verdicts(seen.split()))
    assert [alert.verdict if alert else "-" for alert in alerts] == told.split()


@pytest.mark.parametrize(
    "mended",
    [
        {"verdict": "fits", "quota": {TIME: 1e9}},
        {"verdict": "fits", "definition": "fewer epochs"},
        {"verdict": "unknown", "quota": {}},
    ],
)
def test_what_the_operator_mends_clears_at_once(mended):
    raised, cleared = announced([FORECAST, replace(FORECAST, **mended)])
    assert raised.firing and not cleared.firing and raised.id != cleared.id


def test_a_change_that_mends_nothing_does_not_lift_the_damping():
    still_over = replace(FORECAST, quota={TIME: 1})
    assert announced([FORECAST, still_over, replace(still_over, verdict="fits")])[1:] == [
        None,
        None,
    ]


def test_a_breach_that_has_come_is_neither_ahead_nor_cleared():
    over, ahead = (
        replace(FORECAST, verdict=verdict, breach_within_horizon=True)
        for verdict in ("over", "fits")
    )
    alerts = announced([over, ahead, *[over] * 6], "breach_ahead")
    assert [bool(alert) for alert in alerts] == [False, True, *[False] * 6]


def test_the_text_gives_a_lower_bound_where_that_is_all_that_is_known():
    cost = Cost("", least={MEMORY: 503 * 2**30})
    forecast = replace(
        FORECAST, cost=cost, quota={TIME: 60, MEMORY: 8 * 2**30}, reason="Why.", remedies=()
    )
    assert announced([forecast])[0].text == (
        "svd is over its quota. Time: unknown, against a quota of 1m. "
        "Memory: at least 503 GiB, against a quota of 8 GiB. Why."
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["fits", "at_risk", "over", "unknown"]), max_size=30))
def test_the_receiver_never_believes_better_than_is_known_nor_hears_a_thing_twice(words):
    order, believed = ["fits", "at_risk", "over"], "fits"
    for word, alert in zip(words, announced(verdicts(words)), strict=True):
        if alert:
            assert alert.verdict == word != believed
            believed = word
        assert word == "unknown" or order.index(believed) >= order.index(word)


def test_an_unknown_is_told_once_it_has_lasted_and_cleared_once_that_has():
    seen = "unknown unknown fits unknown unknown unknown unknown over over over over"
    alerts = announced(verdicts(seen.split()), "unknown")
    assert {at: alert.firing for at, alert in enumerate(alerts) if alert} == {5: True, 10: False}
