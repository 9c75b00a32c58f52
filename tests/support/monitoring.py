"""Real Prometheus and Alertmanager on loopback, with the shipped files, timings and ports aside."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
_TIMING = re.compile(r"^( +(?:for|\w+_interval|group_wait)): \w+$", re.MULTILINE)


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def eventually(condition, seconds=120):
    """The first true value of `condition`, which may find a server that isn't up yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.1)
    return pytest.fail(f"still waiting for {condition.__code__}")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get_json(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return json.load(response)


def _copy(name, folder, addresses):
    text = _TIMING.sub(
        lambda match: match[0] if "repeat" in match[1] else f"{match[1]}: 1s",
        (DEPLOY / name).read_text(),
    )
    for shipped, ours in addresses.items():
        assert shipped in text
        text = text.replace(shipped, ours)
    path = folder / Path(name).name
    path.write_text(text)
    return path


@contextlib.contextmanager
def _running(*command):
    address = free_address()
    with subprocess.Popen([*command, f"--web.listen-address={address}", "--log.level=warn"]) as run:
        try:
            eventually(lambda: urllib.request.urlopen(f"http://{address}/-/ready").status == 200)
            yield address
        finally:
            run.kill()


def alertmanager(folder, webhook_url):
    config = _copy("alertmanager/alertmanager.yml", folder, {"http://127.0.0.1:9000": webhook_url})
    return _running(
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={config}",
        f"--storage.path={folder / 'alertmanager'}",
        "--cluster.listen-address=",
    )


def prometheus(folder, daemon_address, alertmanager_address):
    _copy("prometheus/alerts.yml", folder, {})
    addresses = {"127.0.0.1:19732": daemon_address, "127.0.0.1:9093": alertmanager_address}
    return _running(
        program("prometheus"),
        f"--config.file={_copy('prometheus/prometheus.yml', folder, addresses)}",
        f"--storage.tsdb.path={folder / 'prometheus'}",
    )


def query(address, expression):
    url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
    return get_json(url)["data"]["result"]


def routed(receiver, name, status):
    """The alerts of this name and status that Alertmanager has posted."""
    alerts = [alert for post in receiver.posts for alert in post.document["alerts"]]
    return [
        each for each in alerts if (each["labels"]["alertname"], each["status"]) == (name, status)
    ]


def other_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return program(*map(str, pyenv.glob(f"versions/{version}.*/bin/python")), f"python{version}")
