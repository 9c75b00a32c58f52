from scipy import stats

from whitebox_daemon.worker.modes.paper import is_settled

QUANTILES = stats.t.ppf(0.995, range(1, 30))


def test_the_first_run_is_discarded():
    assert not is_settled([1, 1], 0.1, QUANTILES)
    assert is_settled([50, 1, 1], 0.1, QUANTILES)


def test_it_stops_when_the_99_percent_interval_is_within_the_threshold():
    kept = [1.0, 1.1, 0.9, 1.05, 0.95]
    _, high = stats.t.interval(0.99, len(kept) - 1, 1, stats.sem(kept))
    assert is_settled([9, *kept], 1.01 * (high - 1), QUANTILES)
    assert not is_settled([9, *kept], 0.99 * (high - 1), QUANTILES)


def test_times_that_never_settle_stop_at_the_last_quantile():
    seconds = [1, 100] * 20
    assert next(n for n in range(40) if is_settled(seconds[:n], 0.1, QUANTILES)) == 31
