from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.extras.rmse.predict import predict_rmse
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Reference, Trial
from whitebox_daemon.values.workload import Workload

TABLE = Shape(6000, 4000, 1_000_000, 4e8, 8e8)
SVD = Workload("svd", "ratings", "surprise.SVD", predict_rmse=True)


def trial(ratings, thinness, reference, gap=None):
    rmse = None if gap is None else reference + gap
    shape = replace(TABLE, ratings=ratings)
    return Trial(
        shape,
        "done",
        {TIME: 1, CPU: 1, MEMORY: 1},
        rmse=rmse,
        reference=Reference(reference, thinness, 0.001),
    )


def rmse_from(*trials, workload=SVD):
    return predict_rmse(workload, TABLE, Evidence(Scope(), TABLE, (), quality_trials=trials))


SAMPLES = (trial(60_000, 0.4, 0.8, gap=0.05), trial(250_000, 0.2, 1.1, gap=0.01))
WHOLE_REFERENCE = trial(1_000_000, 0.1, 0.9)


def test_the_gap_follows_thinness_whatever_users_the_samples_took():
    rmse = rmse_from(*SAMPLES, WHOLE_REFERENCE)
    assert rmse.expected == pytest.approx(0.9 - 0.01)
    assert rmse.low < rmse.expected < rmse.high


def test_a_trial_of_the_whole_table_is_the_answer_and_the_surest():
    whole = rmse_from(*SAMPLES, trial(1_000_000, 0.1, 0.9, gap=-0.04))
    assert whole.expected == pytest.approx(0.86)
    two, one = rmse_from(*SAMPLES, WHOLE_REFERENCE), rmse_from(SAMPLES[0], WHOLE_REFERENCE)
    assert whole.high - whole.low < two.high - two.low < one.high - one.low


def test_a_failed_sample_is_passed_over():
    failed = Trial(
        replace(TABLE, ratings=500_000),
        "failed",
        {TIME: 1, CPU: 1, MEMORY: 1},
        error="ZeroDivisionError",
    )
    assert rmse_from(*SAMPLES, failed, WHOLE_REFERENCE) == rmse_from(*SAMPLES, WHOLE_REFERENCE)


def test_no_answer_from_samples_alone_or_for_other_parameters():
    assert rmse_from() is None
    assert rmse_from(*SAMPLES) is None
    other = replace(SVD, params={"reg_all": 1})
    assert rmse_from(*SAMPLES, WHOLE_REFERENCE, workload=other) is None


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.floats(0.01, 2), min_size=3, max_size=3), st.floats(-0.5, 0.5))
def test_the_line_is_never_followed_far(thinness, gap):
    rmse = rmse_from(
        trial(60_000, thinness[0], 1, gap=gap),
        trial(250_000, thinness[1], 1, gap=0),
        trial(1_000_000, thinness[2], 1),
    )
    assert abs(rmse.expected - 1) <= 2 * abs(gap) + 1e-12
    assert 0 <= rmse.low <= rmse.expected <= rmse.high
