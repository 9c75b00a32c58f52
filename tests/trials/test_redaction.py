import pytest
from hypothesis import given
from hypothesis import strategies as st

from whitebox_daemon.trials.redaction import redact

IDS = {"alice", "Mary Ann", "bob@example.org", "4711", "a"}


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("KeyError: 4711", "KeyError: *"),
        ("KeyError: np.int64(4711)", "KeyError: np.int64(*)"),
        ("KeyError: 'not-in-the-sample'", "KeyError: '*'"),
        ("KeyError: 'userId'", "KeyError: 'userId'"),
        ("no history for ALICE or Mary Ann", "no history for * or *"),
        ("mail to carol@example.org bounced", "mail to * bounced"),
        ("[Errno 2] No such file: '/srv/alice.npy'", "[Errno 2] No such file: '/srv/*.npy'"),
        ("Unable to allocate 71.5 GiB of float64", "Unable to allocate 71.5 GiB of float64"),
        ("ModuleNotFoundError: No module named 'h5py'",) * 2,
    ],
)
def test_ids_go_and_the_cause_stays(error, shown):
    assert redact(error, IDS, source="frame['userId']") == shown


@given(
    st.text("QZ0189-_.@", min_size=3, max_size=12).map("Q{}Z".format) | st.integers(1000).map(str),
    st.sampled_from(["{}", "'{}'", "[{}, 3]", "user={};", "[Errno 2] '/srv/user_{}.npy'"]),
)
def test_no_id_of_the_sample_is_shown(name, form):
    assert name not in redact(f"ValueError: {form.format(name)}", {name}, source=name)
