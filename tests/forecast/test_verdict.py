import pytest

from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.resources import MEMORY, TIME

KNOWN = Cost("", {TIME: Estimate(10, 9, 12), MEMORY: Estimate(100, 98, 104)})


@pytest.mark.parametrize(
    ("cost", "quota", "verdict"),
    [
        (KNOWN, {TIME: 12, MEMORY: 104}, "fits"),
        (KNOWN, {TIME: 11, MEMORY: 104}, "at_risk"),
        (KNOWN, {MEMORY: 100}, "at_risk"),
        (KNOWN, {TIME: 11, MEMORY: 99}, "over"),
        (KNOWN, {}, "no_quota"),
        (Cost(""), {}, "unknown"),
        (Cost(""), {TIME: 10, MEMORY: 100}, "unknown"),
        (Cost("", least={MEMORY: 101}), {TIME: 10, MEMORY: 100}, "over"),
        (Cost("", least={TIME: 11}), {TIME: 10, MEMORY: 100}, "over"),
        (Cost("", {MEMORY: KNOWN.of(MEMORY)}), {TIME: 10, MEMORY: 200}, "unknown"),
        (Cost("", {MEMORY: KNOWN.of(MEMORY)}), {TIME: 10, MEMORY: 50}, "over"),
        (Cost("", {MEMORY: KNOWN.of(MEMORY)}), {MEMORY: 200}, "fits"),
    ],
)
def test_verdicts(cost, quota, verdict):
    assert judge(cost, quota) == verdict
