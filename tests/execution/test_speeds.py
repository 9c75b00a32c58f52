"""Measuring the machine, and keeping the result."""

import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whitebox_daemon.execution.speeds import cache, first_touch
from whitebox_daemon.values.speeds import Speeds

MIB = 2**20
WARM = first_touch.Warm(1e-10, 2e-6)


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    return cache.measure(tmp_path_factory.mktemp("probe"), 64 * MIB, 60, 1, lambda: None)


def test_the_probe_finds_that_more_memory_is_slower_to_read(reading):
    speeds = reading.speeds
    assert speeds.largest_bytes == 64 * MIB
    assert 0 < speeds.latency_seconds(4 * MIB) <= speeds.latency_seconds(64 * MIB) < 1e-5
    assert 1e-12 < speeds.warm_byte_seconds < 1e-7


def test_a_reading_is_kept_until_a_reboot_its_expiry_or_damage(reading, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.kept() is None
    for stale in ({"machine": "before the reboot"}, {"taken_seconds": time.time() - 8 * 86400}):
        cache.keep(replace(reading, **stale))
        assert cache.kept() is None
    cache.keep(reading)
    assert cache.kept() == reading
    (path,) = (tmp_path / "whitebox").iterdir()
    path.write_text(path.read_text()[:50])
    assert cache.kept() is None


def test_a_cache_folder_that_cannot_be_written_is_no_error(reading, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    cache.keep(reading)
    assert cache.kept() is None


@pytest.mark.parametrize(
    ("warm_steps", "gives_back", "searches", "found"),
    [
        (0, True, 1, 1e-9),
        (10, False, 1, 1e-9),
        (80, True, 5, 1e-9),
        (80, True, 1, None),
        (10**6, True, 5, 0),
        (10**6, False, 1, 0),
    ],
)
def test_cold_memory_is_found_behind_the_warm(warm_steps, gives_back, searches, found, monkeypatch):
    steps = iter(range(10**6))

    def step(block, start):
        return 8 * MIB * (WARM.byte_seconds + (1e-9 if next(steps) >= warm_steps else 0)), 0

    monkeypatch.setattr(first_touch, "_step", step)
    monkeypatch.setattr(first_touch, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(first_touch, "gives_memory_back", lambda: gives_back)
    cold = first_touch.measure_cold(WARM, 256 * MIB, time.monotonic() + 60, searches)
    assert cold == pytest.approx(found, abs=1e-12)


@pytest.mark.parametrize(("features", "gives_back"), [("01100100", True), ("01100000", False)])
def test_a_balloon_that_reports_free_pages_is_recognized(features, gives_back, tmp_path):
    assert not first_touch.gives_memory_back(tmp_path)
    device = tmp_path / "virtio/drivers/virtio_balloon/virtio3"
    device.mkdir(parents=True)
    (device / "features").write_text(features)
    assert first_touch.gives_memory_back(tmp_path) == gives_back


@given(
    st.lists(st.floats(1e-9, 1e-6), min_size=2, max_size=12), st.floats(0, 1e15), st.floats(1, 99)
)
def test_latency_never_falls_as_memory_grows(seconds, size_bytes, factor):
    latencies = tuple((4 * MIB << step, each) for step, each in enumerate(sorted(seconds)))
    latency = Speeds(0, 0, 0, 0, latencies).latency_seconds
    assert 0 < latency(size_bytes) <= latency(size_bytes * factor) * (1 + 1e-9)
