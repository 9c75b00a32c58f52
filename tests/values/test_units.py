import pytest
from hypothesis import given
from hypothesis import strategies as st

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.units import format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("512MiB", 512 * 2**20), ("8GB", 8 * 10**9), (" 1.5 gib ", 3 * 2**29), ("10B", 10)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


def test_sizes_as_kubernetes_spells_them():
    binary = {"4Gi": 4 * 2**30, "512Mi": 2**29, "1.5Ti": 3 * 2**39, "64Ki": 2**16, "1Ei": 2**60}
    decimal = {"500M": 5 * 10**8, "8G": 8 * 10**9, "900k": 900_000, "129e6": 129 * 10**6}
    assert {text: parse_size(text) for text in binary | decimal} == binary | decimal


@pytest.mark.parametrize("text", ["500m", "4g", "4096K", "4Gii"])
def test_a_size_that_kubernetes_and_docker_or_slurm_read_differently_is_refused(text):
    with pytest.raises(WhiteboxError, match="write it like"):
        parse_size(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2s", 2), ("1h30m", 5400), ("1h 30m", 5400), ("7d", 604800), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "8", "8X", "-1s", "1,5h", "1h30", "1e3s", "8GiB2", "1.2.3s"])
@pytest.mark.parametrize("parse", [parse_size, parse_duration])
def test_what_could_mean_two_things_is_refused(parse, text):
    with pytest.raises(WhiteboxError, match="write it like"):
        parse(text)


@given(st.integers(1, 2**49))
def test_a_size_reads_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.006)


@given(st.floats(1, 1e8))
def test_a_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.05)


@given(st.text("0123456789. smhdGiB-", max_size=12))
def test_any_text_gives_a_number_or_a_message(text):
    for parse in (parse_size, parse_duration):
        try:
            assert parse(text) >= 0
        except WhiteboxError as error:
            assert repr(text) in str(error)
