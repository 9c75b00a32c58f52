import pytest

from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.workload import Quota

KNOWN = Cost("", Estimate(10, 9, 12), None, Estimate(100, 98, 104))


@pytest.mark.parametrize(
    ("cost", "quota", "verdict"),
    [
        (KNOWN, Quota(12, 104), "fits"),
        (KNOWN, Quota(11, 104), "at_risk"),
        (KNOWN, Quota(None, 100), "at_risk"),
        (KNOWN, Quota(11, 99), "over"),
        (KNOWN, Quota(), "no_quota"),
        (Cost(""), Quota(), "unknown"),
        (Cost(""), Quota(10, 100), "unknown"),
        (Cost("", least_bytes=101), Quota(10, 100), "over"),
        (Cost("", least_seconds=11), Quota(10, 100), "over"),
        (Cost("", memory_bytes=KNOWN.memory_bytes), Quota(10, 200), "unknown"),
        (Cost("", memory_bytes=KNOWN.memory_bytes), Quota(10, 50), "over"),
        (Cost("", memory_bytes=KNOWN.memory_bytes), Quota(None, 200), "fits"),
    ],
)
def test_verdicts(cost, quota, verdict):
    assert judge(cost, quota) == verdict
