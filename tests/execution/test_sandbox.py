"""Every file, socket and server that a script aims at here is the test's own."""

import contextlib
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest

import whitebox_daemon
from tests.support.memory import HOLDERS
from tests.support.monitoring import eventually, program
from tests.support.receiver import Receiver
from tests.support.scripts import GIB, MIB, script_workload
from tests.support.site import is_alive
from whitebox_daemon.execution.sandbox.bubblewrap import open_sandbox
from whitebox_daemon.values.errors import WhiteboxError

NOBODY = 65534


@pytest.fixture(autouse=True)
def _bubblewrap():
    program("bwrap")


@pytest.fixture
def elsewhere():
    """A folder that is neither the script's own nor a temporary one, unless the checkout is."""
    with tempfile.TemporaryDirectory(prefix=".sandbox-", dir=Path(__file__).parent) as folder:
        yield Path(folder)


@contextlib.contextmanager
def started(workload, scratch):
    with (
        open_sandbox(workload, scratch) as sandbox,
        sandbox.start(workload.script.command, workload.env) as running,
    ):
        yield running


def sandboxed(folder, source, **settings):
    with started(script_workload(folder, source, **settings), folder) as running:
        return running.wait(seconds=120, memory_bytes=GIB)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_saving_succeeds_where_scripts_save_and_changes_nothing(tmp_path, elsewhere):
    own, outputs, home = elsewhere / "my, own: folder", elsewhere / "models", elsewhere / "home"
    for folder in (own, outputs, home, tmp_path / "temporary"):
        folder.mkdir()
        (folder / "model").write_text("yesterday's")
        (folder / "older").write_text("last week's")
    source = f"""
        import os, pathlib
        os.makedirs({str(outputs / "not/yet")!r})
        for name in (".", {str(outputs)!r}, "~", {str(tmp_path / "temporary")!r}):
            folder = pathlib.Path(name).expanduser()
            assert (folder / "model").read_text() == "yesterday's"
            (folder / "model").write_text("today's")
            (folder / "new").write_text("new")
            (folder / "new").replace(folder / "model")
            (folder / "older").unlink()
            assert (folder / "model").read_text() == "new"
    """
    script_workload(own, source)
    before = contents(elsewhere), contents(tmp_path)
    finished = sandboxed(own, source, outputs=[outputs / "not/yet"], env={"HOME": str(home)})
    assert finished.outcome == "done", finished.stderr
    assert (contents(elsewhere), contents(tmp_path)) == before


def test_other_files_can_be_read_and_not_changed(tmp_path, elsewhere):
    (elsewhere / "features").write_text("kept")
    source = f"""
        path = {str(elsewhere / "features")!r}
        assert open(path).read() == "kept"
        open(path, "w").write("lost")
    """
    finished = sandboxed(tmp_path, source, env={"HOME": str(tmp_path)})
    assert "AssertionError" not in finished.stderr
    assert (elsewhere / "features").read_text() == "kept"


def test_a_server_on_loopback_gets_nothing(tmp_path):
    with Receiver() as receiver:
        source = f"import urllib.request; urllib.request.urlopen({receiver.url!r}, b'1')"
        assert "Connection refused" in sandboxed(tmp_path, source).stderr
        assert not receiver.posts
        subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
        assert receiver.posts


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize("place", ["own", "elsewhere", "abstract"])
def test_a_socket_of_the_host_gets_nothing(tmp_path, elsewhere, monkeypatch, kind, place):
    folder = elsewhere if place == "elsewhere" else tmp_path
    name = f"\0whitebox-test-{os.getpid()}" if place == "abstract" else "server"
    source = f"""
        import os, socket
        os.chdir({str(folder)!r})
        client = socket.socket(socket.AF_UNIX, {kind})
        send = client.connect if {kind == socket.SOCK_STREAM} else lambda to: client.sendto(b"", to)
        send({name!r})
    """
    monkeypatch.chdir(folder)
    with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as server:
        server.bind(name)
        if kind == socket.SOCK_STREAM:
            server.listen()
        receive = server.accept if kind == socket.SOCK_STREAM else lambda: server.recvfrom(9)
        assert "[Errno" in sandboxed(tmp_path, source, env={"HOME": str(tmp_path)}).stderr
        with pytest.raises(BlockingIOError):
            receive()
        subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
        assert receive()


def test_a_script_may_talk_to_itself(tmp_path):
    source = """
        import multiprocessing, socket
        from multiprocessing.shared_memory import SharedMemory
        if __name__ == "__main__":
            context = multiprocessing.get_context("forkserver")
            with context.Manager() as manager, context.Pool(2) as pool:
                assert list(manager.list(pool.map(abs, [-1, -2]))) == [1, 2]
            SharedMemory(create=True, size=10).unlink()
            server = socket.create_server(("127.0.0.1", 0))
            socket.create_connection(server.getsockname())
    """
    finished = sandboxed(tmp_path, source)
    assert finished.outcome == "done", finished.stderr


def test_the_daemons_credentials_are_out_of_sight(tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/password").write_text("made up")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    assert "FileNotFoundError" in sandboxed(tmp_path, "open('credentials/password')").stderr


def test_limits_hold_inside_the_sandbox(tmp_path):
    source = "import os, time; os.fork() or os.setsid(); time.sleep(600)"
    with started(script_workload(tmp_path, source), tmp_path) as running:
        # The supervisor, bubblewrap outside and inside, and the script twice.
        family = eventually(lambda: len(all_ := psutil.Process().children(True)) >= 5 and all_)
        ours = [each for each in family if each.cwd() == str(tmp_path)]
        assert running.wait(seconds=0.1, memory_bytes=GIB).outcome == "timed_out"
    assert ours
    eventually(lambda: not any(map(is_alive, ours)))


def test_a_folder_with_a_mount_inside_keeps_it(tmp_path):
    for name in ("data", "models"):
        (tmp_path / "own" / name).mkdir(parents=True)
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/features").write_text("mounted")
    script = "test $(cat data/features) = mounted && echo > models/new && echo > new"
    mounted = ["bwrap", "--dev-bind", "/", "/", "--bind", tmp_path / "disk", tmp_path / "own/data"]
    done = subprocess.run(
        [*mounted, sys.executable, "-c", DRIVER, script],
        cwd=tmp_path / "own",
        capture_output=True,
        text=True,
    )
    assert done.stdout == "done\n", done.stderr
    assert not list(tmp_path.rglob("new"))


DRIVER = textwrap.dedent("""
    import sys, tempfile
    from pathlib import Path
    from whitebox_daemon.execution.sandbox import bubblewrap
    from whitebox_daemon.execution.sandbox import writable_copies
    from whitebox_daemon.values.workload import Script, Workload
    view = bubblewrap.View(hidden=list(Path.cwd().rglob('*.cache')))
    writable_copies._COPIED_BYTES = 1000
    workload = Workload("own", "ratings", script=Script(("sh", "-c", sys.argv[1])))
    with tempfile.TemporaryDirectory() as scratch, bubblewrap.open_sandbox(workload, Path(scratch)) as box:
        while True:
            with box.start(workload.script.command, {}, view=view) as it:
                finished = it.wait(seconds=120, memory_bytes=100 << 20)
            if not box.take_in(finished.stderr, finished.seen):
                break
    print(finished.outcome), print(finished.stderr, file=sys.stderr)
""")  # noqa: E501


@pytest.fixture
def unprivileged():
    """A folder, and a way to run a shell script in its `own` under a daemon that is nobody."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "own").mkdir()
        # The checkout and its interpreter may be in a private home.
        shutil.copytree(Path(whitebox_daemon.__file__).parent, top / "lib/whitebox_daemon")
        prefix = Path(sys.base_prefix)
        python = Path(sys.executable).resolve()
        if not all(each.stat().st_mode & stat.S_IXOTH for each in python.parents):
            spare = shutil.ignore_patterns("site-packages", "test", "*.a")
            shutil.copytree(prefix, top / "python", symlinks=True, ignore=spare)
            python = top / "python" / python.relative_to(prefix.resolve())
        env = {"PYTHONPATH": str(top / "lib"), "PATH": os.defpath, "HOME": "/nonexistent"}

        def run(script):
            return subprocess.run(
                [python, "-B", "-c", DRIVER, script.format(python=python)],
                cwd=top / "own",
                env=env | {"LD_LIBRARY_PATH": str(top / "python/lib")},
                user=NOBODY,
                group=NOBODY,
                extra_groups=[],
                capture_output=True,
                text=True,
            )

        yield top / "own", run


def test_an_unprivileged_daemon_can_try_another_users_script(unprivileged):
    own, run = unprivileged
    (own / "models").mkdir()
    (own / "models/small").write_text("old")
    (own / "models/large").write_text("old" * 1000)
    before = contents(own)
    done = run("grep old models/large && echo > models/small && echo > models/large && echo > a")
    assert done.stdout == "done\n", done.stderr
    assert contents(own) == before


def test_an_unprivileged_daemon_lets_a_script_write_above_its_folder(unprivileged):
    own, run = unprivileged
    (own.parent / "log").mkdir()
    (own.parent / "log/nightly").write_text("old")
    (own.parent / "empty").mkdir()
    done = run(
        "echo > ../empty/a && echo >> ../log/nightly && mkdir ../models && echo > ../models/new"
    )
    assert done.stdout == "done\n", done.stderr
    assert (own.parent / "log/nightly").read_text() == "old"
    assert not (own.parent / "models").exists()


def test_an_unprivileged_daemon_hides_a_cache(unprivileged):
    own, run = unprivileged
    (own / "work").mkdir()
    (own / "work/rows.cache").write_text("old")
    done = run("rmdir work && mkdir work && echo > work/rows.cache")
    assert done.stdout == "done\n", done.stderr
    assert (own / "work/rows.cache").read_text() == "old"


def test_an_unprivileged_daemon_tells_a_checkpoint_from_memory_too(unprivileged):
    own, run = unprivileged
    (own / "segments.py").write_text(HOLDERS["System V segments"])
    assert run("head -c 150M /dev/zero > checkpoint").stdout == "done\n"
    assert run("head -c 150M /dev/zero > /dev/shm/features").stdout == "out_of_memory\n"
    assert run("{python} segments.py 150 . 600").stdout == "out_of_memory\n"


def test_the_sandboxs_own_folders_hold_nothing_unseen(tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    for path in ("/dev/model", "credentials/model"):
        assert "Read-only" in sandboxed(tmp_path, f"open({path!r}, 'w')").stderr


SAVING = """
    import mmap
    with open("checkpoint", "w+b") as file:
        for _ in range(200):
            file.write(bytes(1 << 20))
        file.flush()
        with mmap.mmap(file.fileno(), 0) as mapped:
            for start in range(0, {mapped} << 20, 1 << 20):
                mapped[start : start + (1 << 20)] = b"1" * (1 << 20)
                import time; time.sleep(0.001)
"""


@pytest.mark.parametrize("mapped", [0, 200])
def test_a_checkpoint_goes_to_disk_and_is_no_memory(tmp_path, on_disk, mapped):
    source = (
        SAVING.format(mapped=mapped)
        + "    import os; os.write(2, b'%d' % os.statvfs('.').f_blocks)"
    )
    with started(script_workload(on_disk, source), on_disk) as running:
        finished = running.wait(seconds=120, memory_bytes=100 * MIB)
    assert finished.outcome == "done", finished.stderr
    assert finished.peak_bytes < 50 * MIB
    assert int(finished.stderr) == os.statvfs(on_disk).f_blocks
    assert [each.name for each in on_disk.iterdir()] == ["train.py"]


def test_writes_go_to_a_disk_even_when_the_scratch_folder_is_in_memory(on_disk, in_memory):
    with started(script_workload(on_disk, SAVING.format(mapped=0)), in_memory) as running:
        assert running.wait(seconds=120, memory_bytes=100 * MIB).outcome == "done"


@pytest.mark.parametrize("opener", ["open('log', 'wb')", "tempfile.TemporaryFile(dir='.')"])
def test_endless_writing_is_stopped_at_a_stated_limit(on_disk, monkeypatch, opener):
    monkeypatch.setattr(
        "whitebox_daemon.execution.sandbox.trial_disk.MOST_WRITTEN_BYTES", 200 * MIB
    )
    source = f"import tempfile\nfile = {opener}\nfor _ in range(2000): file.write(bytes(1 << 20))"
    finished = sandboxed(on_disk, source)
    assert finished.outcome == "failed"
    assert "more than 200 MiB was written" in finished.error


def test_a_trials_writes_are_removed_after_kill_9(on_disk):
    (on_disk / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER, "echo weights > model; exec sleep 600"],
        cwd=on_disk,
        env=os.environ | {"TMPDIR": str(on_disk / "scratch")},
        start_new_session=True,
    ) as daemon:
        try:
            eventually(lambda: list(on_disk.rglob("model")))
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
    eventually(lambda: not list(on_disk.rglob("whitebox-*")))


@pytest.mark.parametrize(
    ("complaint", "reason"),
    [
        (None, "bubblewrap isn't installed"),
        ("bwrap: Unknown option --overlay-src", "install 0.11 or later"),
        ("bwrap: No permissions to create new namespace", "may not make namespaces"),
    ],
)
def test_without_a_sandbox_the_script_is_refused(tmp_path, monkeypatch, complaint, reason):
    if complaint:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(WhiteboxError, match=reason):
        sandboxed(tmp_path, "open('ran', 'w')")
    assert not (tmp_path / "ran").exists()
