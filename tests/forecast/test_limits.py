from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.forecast.remedies.limits import round_limits, spell_limits
from whitebox_daemon.values.resources import MEMORY, TIME


def test_limits_are_spelt_for_each_scheduler():
    assert spell_limits(round_limits({TIME: 5390, MEMORY: 8.49 * 2**30})) == (
        "Ask for 8.5 GiB of memory and 1h30m of wall time (systemd: MemoryMax=8700M "
        "TimeoutStartSec=5400; Slurm: --mem=8700M --time=90; "
        "Kubernetes: resources.limits.memory: 8700Mi, activeDeadlineSeconds: 5400)."
    )


@settings(derandomize=True, deadline=None)
@given(st.floats(10, 1e8), st.floats(2**27, 1e15))
def test_limits_round_up_and_only_a_little(seconds, size):
    limits = round_limits({TIME: seconds, MEMORY: size})
    assert seconds * (1 - 1e-12) <= limits.get(TIME) <= seconds * 1.101
    assert size <= limits.get(MEMORY) <= size * 1.011
