"""When the daemon reads a whole table again for its windows and minimum counts."""

from tests.daemon.test_cycle import Passes
from tests.support.site import ALWAYS_QUIET
from whitebox_daemon.history.reader import reading

HOUR = 3600


def test_they_follow_the_table_closely_only_while_a_remedy_needs_them(site):
    def counted_after(seconds):
        passes.after(seconds)
        with reading(site.state) as history:
            subsets = history.table("ratings").subsets
        return subsets and subsets.shape.ratings

    guard = site.config["trials"]
    by_its_runs = {"table": "ratings", "quota": {"memory": "4GiB"}}
    site.configure(trials=ALWAYS_QUIET, workloads={"nightly": by_its_runs})
    passes = Passes(site).restart()
    assert counted_after(1) is None
    site.configure(trials=guard)
    passes.restart()
    assert counted_after(1) == 4000
    site.grow(50)
    assert counted_after(HOUR) == 4000
    site.grow(400)
    assert counted_after(HOUR) == 4450
    site.grow(400)
    assert counted_after(0.01) == 4450

    site.record("--outcome", "succeeded", "--memory", "5GiB")
    passes.restart()
    assert counted_after(HOUR) == 4850
    site.grow(10)
    assert counted_after(HOUR) == 4860 and passes.status.forecast.verdict == "over"
