"""What counts as a trial's memory, with the sandbox and without."""

import sys

import pytest

from tests.support.memory import HOLDERS, START_METHODS, WORKERS
from tests.support.monitoring import program
from tests.support.scripts import GIB, MIB, script_workload
from whitebox_daemon.execution import process
from whitebox_daemon.execution.sandbox.bubblewrap import open_sandbox


@pytest.fixture(params=["sandboxed", "unconfined"])
def tried(request, on_disk):
    program("bwrap")

    def run(source, *words, memory_bytes=GIB):
        workload = script_workload(on_disk, source, sandbox=request.param == "sandboxed")
        command = [sys.executable, "-S", "train.py", *map(str, words)]
        with open_sandbox(workload, on_disk) as sandbox:
            plain = {
                "env": {},
                "folder": on_disk,
                "scratch": on_disk,
                "watch": process.Supervision(),
            }
            with (
                sandbox.start(command, {}) if sandbox else process.start(command, **plain) as trial
            ):
                return trial.wait(seconds=120, memory_bytes=memory_bytes)

    return run


def test_the_processor_time_of_a_fork_servers_children_counts(tried):
    source = """
        import multiprocessing, time
        def work():
            while time.process_time() < 0.6: pass
        if __name__ == "__main__":
            worker = multiprocessing.get_context("forkserver").Process(target=work)
            worker.start(), worker.join()
    """
    assert 0.5 < tried(source).cpu_seconds < 1.2


@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_outside_the_heap_is_counted_once(tried, in_memory, holder):
    finished = tried(HOLDERS[holder], 120, in_memory, 0.3)
    assert finished.outcome == "done", finished.stderr
    assert 120 * MIB < finished.peak_bytes < 160 * MIB


@pytest.mark.parametrize("holder", ["a deleted file", "a memfd"])
def test_it_is_held_to_the_cap_too(tried, in_memory, holder):
    finished = tried(HOLDERS[holder], 120, in_memory, 600, memory_bytes=80 * MIB)
    assert finished.outcome == "out_of_memory"


def test_a_buffer_and_its_copy_in_a_tmpfs_add_up(tried, in_memory):
    finished = tried(f"open('{in_memory}/copy', 'wb').write(b'1' * (30 << 20))")
    assert 60 * MIB < finished.peak_bytes < 80 * MIB


def test_a_neighbours_file_that_the_job_maps_is_not_counted(tried, in_memory):
    (in_memory / "features").write_bytes(bytes(100 * MIB))
    source = f"""
        import mmap, time
        file = open("{in_memory}/features", "rb")
        mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        mapped[::4096], time.sleep(0.5)
    """
    assert tried(source).peak_bytes < 30 * MIB


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_are_summed_however_they_are_started(tried, method):
    finished = tried(WORKERS, method)
    assert finished.outcome == "done", finished.stderr
    assert 180 * MIB < finished.peak_bytes < 280 * MIB
