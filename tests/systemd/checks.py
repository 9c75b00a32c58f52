"""Runs as root inside the guest that `run` boots. Each check builds on those before it."""

import contextlib
import json
import random
import re
import subprocess
import sys
import threading
import time
import traceback
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
CONFIG = Path("/etc/whitebox/config.yaml")
PYTHON = "/opt/whitebox/venv/bin/python"
# Compiling every library takes many minutes under emulation, so only those in use are compiled.
INSTALL = "PIP_COMPILE=false systemd/install"
TRIALS = {"budget": "10m"}  # Emulation is slow.
SVD = {"table": "ratings", "algorithm": "surprise.SVD", "trials": TRIALS}
COMMAND = ["/home/trainer/venv/bin/python", "/srv/reco/train.py", "{ratings}"]
SCRIPT = {"table": "ratings", "command": COMMAND, "folder": "/srv/reco", "trials": TRIALS}

workloads = {}
posts = []


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def sh(command):
    result = subprocess.run(command, shell=True, cwd=CHECKOUT, text=True, capture_output=True)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout.strip()


def show(name, unit="whitebox"):
    return sh(f"systemctl show --value -p {name} {unit}")


def get(path):
    with urllib.request.urlopen(f"http://127.0.0.1:19732{path}", timeout=60) as response:
        return response.read().decode()


def wait(condition):
    deadline = time.monotonic() + 900
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, KeyError):
            if value := condition():
                return value
        time.sleep(3)
    raise TimeoutError


def forecast(name):
    return json.loads(get("/status.json"))["workloads"][name]


def configure(poll="20s"):
    config = {
        "state_dir": "/var/lib/whitebox",
        "tables": {"ratings": {"path": "/home/trainer/ratings.csv", "poll": poll}},
        "workloads": workloads,
        "notifiers": [{"type": "webhook", "url": {"credential": "whitebox_hook"}}],
    }
    CONFIG.write_text(json.dumps(config))
    sh("systemctl reload whitebox")


def set_up_a_trainer():
    sh("useradd --create-home trainer && chmod 750 /home/trainer")
    sh("install -d -o trainer -g trainer /srv/reco && cp tests/systemd/train.py /srv/reco")
    sh("runuser -u trainer -- python3 -m venv --without-pip /home/trainer/venv")
    draw = random.Random(0).randrange
    rows = [f"{row // 30},{draw(400)},{draw(1, 6)}\n" for row in range(30_000)]
    Path("/home/trainer/ratings.csv").write_text("user,item,rating\n" + "".join(rows))
    sh("ln -s /home/trainer/venv /home/trainer/ratings.csv /srv/reco")
    threading.Thread(
        target=HTTPServer(("127.0.0.1", 9000), Webhook).serve_forever, daemon=True
    ).start()


def installs_and_is_ready_with_no_edit():
    sh(f"{INSTALL} --extras postgres")
    sh(f"{PYTHON} -I -c 'import surprise, pandas, pyarrow.csv, scipy.optimize, scipy.sparse'")
    sh(f"{PYTHON} -m compileall -q /opt/whitebox/venv/lib/*/site-packages/whitebox_daemon")
    assert (show("ActiveState"), show("UnitFileState")) == ("active", "enabled")
    assert get("/healthz") == "ok\n"
    assert "No workloads yet" in get("/")
    assert Path(f"/proc/{show('MainPID')}").owner() == "whitebox"
    print(sh("systemd-analyze security --threshold=30 whitebox").splitlines()[-1])


def restarts_with_a_secret_and_the_trainers_group():
    sh("umask 077 && echo http://127.0.0.1:9000/hook > /etc/credstore/whitebox/hook")
    sh("usermod -aG trainer whitebox && systemctl restart whitebox")
    assert Path("/run/credentials/whitebox.service/whitebox_hook").exists()


def upgrades_in_place_and_keeps_the_config():
    sh(f"echo '# mine' >> {CONFIG} && echo 'UPGRADED = True' >> whitebox_daemon/__init__.py")
    before = show("MainPID")
    sh(f"umask 077 && {INSTALL}")
    assert show("MainPID") not in (before, "0")
    assert CONFIG.read_text().endswith("# mine\n")
    sh(f"{PYTHON} -I -c 'from whitebox_daemon import UPGRADED; import psycopg'")


def an_upgrade_that_does_not_start_is_undone():
    sh("sed -i 's/ run --config/ run --broken --config/' systemd/whitebox.service")
    sh("echo 'del UPGRADED' >> whitebox_daemon/__init__.py")
    assert "the earlier version is back" in sh(f"! {INSTALL} 2>&1")
    assert (show("ActiveState"), get("/healthz")) == ("active", "ok\n")
    sh(f"{PYTHON} -I -c 'from whitebox_daemon import UPGRADED'")


def reloads_and_forecasts_a_table_in_a_home_folder():
    before = show("MainPID")
    workloads["nightly-svd"] = SVD | {"quota": {"memory": "8GiB"}}
    configure()
    wait(lambda: forecast("nightly-svd")["verdict"] == "fits")
    assert forecast("nightly-svd")["table"]["ratings"] == 30_000
    assert show("MainPID") == before
    as_whitebox = "cd / && runuser -u whitebox -- env"
    assert '"verdict": "fits"' in sh(f"{as_whitebox} whitebox status --json")
    sh(f"{as_whitebox} CREDENTIALS_DIRECTORY=/run/credentials/whitebox.service whitebox validate")


def sandboxes_a_script_in_its_owners_virtualenv():
    workloads["own"] = SCRIPT | {"quota": {"memory": "8GiB"}}
    configure()
    wait(lambda: re.search(r'(trials|errors)_total{workload="own"} [1-9]', get("/metrics")))
    assert forecast("own")["verdict"] == "fits", forecast("own")["reason"]
    assert not Path("/srv/reco/model.txt").exists()


def survives_a_trial_that_the_kernel_kills_for_memory():
    def holding():
        return [path for path in Path("/proc").glob("[0-9]*/comm") if "holding" in path.read_text()]

    before = show("MainPID")
    workloads["hog"] = SCRIPT | {"command": [*COMMAND, "--hold"]}
    configure()
    [victim] = wait(holding)
    print(sh(f"grep ' /srv/reco ' {victim.with_name('mountinfo')} || true"))
    Path("/proc/sysrq-trigger").write_text("f")  # The guest's OOM killer picks one process.
    wait(lambda: not victim.exists())
    assert "oom_kill 1" in sh(f"cat /sys/fs/cgroup{show('ControlGroup')}/memory.events")
    del workloads["hog"]
    configure()
    wait(lambda: "hog" not in get("/status.json") and not holding())
    assert (show("MainPID"), get("/healthz")) == (before, "ok\n")


def feeds_the_watchdog():
    before = show("WatchdogTimestampMonotonic")
    wait(lambda: show("WatchdogTimestampMonotonic") != before)
    assert show("NRestarts") == "0"


def restarts_after_kill_9_with_its_forecasts():
    sh(f"kill -9 {show('MainPID')}")
    wait(lambda: (show("NRestarts"), show("ActiveState")) == ("1", "active"))
    assert forecast("nightly-svd")["verdict"] == "fits"


def the_gate_lets_another_user_retrain_and_record():
    sh("cp systemd/examples/retrain.* /etc/systemd/system && systemctl daemon-reload")
    sh("systemctl enable --now retrain.timer && systemctl start retrain")
    assert Path("/srv/reco/model.txt").owner() == "trainer"
    wait(lambda: 'whitebox_real_memory_bytes{workload="nightly-svd"}' in get("/metrics"))


def the_daemon_counts_for_a_gate_whose_user_cannot_read_the_table():
    sh("useradd -G whitebox outsider")
    configure(poll="1h")
    wait(lambda: forecast("nightly-svd")["verdict"] == "fits")
    sh("echo 1000,1,5 >> /home/trainer/ratings.csv")
    gate = "whitebox check nightly-svd --stop-on unknown --wait 10m"
    assert "fits" in sh(f"cd / && runuser -u outsider -- env {gate}")
    wait(lambda: forecast("nightly-svd")["table"]["ratings"] == 30_001)


def the_gate_skips_a_retrain_that_is_over_and_the_webhook_is_told():
    Path("/srv/reco/model.txt").unlink()
    workloads["nightly-svd"] = SVD | {"quota": {"memory": "1MiB"}}
    configure()
    wait(lambda: ("nightly-svd", "over") in [(post["workload"], post["verdict"]) for post in posts])
    sh("systemctl start retrain")
    assert "Skipped due to 'exec-condition'" in sh("journalctl --sync && journalctl -u retrain")
    assert not Path("/srv/reco/model.txt").exists()
    assert "9000/hook" not in sh("journalctl -u whitebox")


def a_gate_that_cannot_start_fails_its_unit():
    plain = "ExecCondition=/usr/local/bin/whitebox check nightly-svd"
    Path("/etc/systemd/system/plain.service").write_text(
        f"[Service]\nType=oneshot\nSupplementaryGroups=whitebox\n{plain}\nExecStart=false\n"
    )
    sh("systemctl daemon-reload && systemctl start plain")  # Skipped, being over.
    [package] = Path("/opt/whitebox/venv").glob("lib/*/site-packages/whitebox_daemon")
    for part, units in (
        (package, ("plain", "retrain")),
        (PYTHON, ("plain", "retrain")),
        ("/usr/local/bin/whitebox", ("retrain",)),
    ):
        sh(f"mv {part} {part}.away")
        for unit in units:
            sh(f"systemctl reset-failed && ! systemctl start {unit}")
            assert show("ActiveState", unit) == "failed"
        sh(f"mv {part}.away {part}")


def a_bad_config_is_refused_and_causes_no_restart_loop():
    CONFIG.write_text("workloadz: {}\n")
    sh("systemctl reload whitebox")
    wait(lambda: "whitebox_config_ok 0.0" in get("/metrics"))
    assert forecast("nightly-svd")["verdict"] == "over"
    sh("! systemctl restart whitebox")
    # A unit that is about to be restarted is `activating`.
    assert (show("ActiveState"), show("ExecMainStatus")) == ("failed", "78")


def can_be_undone():
    sh("systemd/install --remove && systemd/install --remove")
    assert show("LoadState") == "not-found"
    assert CONFIG.exists() and any(Path("/var/lib/whitebox").iterdir())
    sh("systemctl reset-failed && ! systemctl start plain")
    assert "still gated: /etc/systemd/system/plain.service" in sh("systemd/install --purge")
    sh("! systemctl start plain && ! systemctl start retrain")
    sh("rm /etc/systemd/system/plain.service /etc/systemd/system/retrain.service")
    sh("systemd/install --purge && ! getent passwd whitebox && ! getent group whitebox")
    assert sh("find /etc /opt /usr/local /var/lib /var/cache -name '*whitebox*'") == ""


CHECKS = (
    set_up_a_trainer,
    installs_and_is_ready_with_no_edit,
    restarts_with_a_secret_and_the_trainers_group,
    reloads_and_forecasts_a_table_in_a_home_folder,
    sandboxes_a_script_in_its_owners_virtualenv,
    survives_a_trial_that_the_kernel_kills_for_memory,
    feeds_the_watchdog,
    restarts_after_kill_9_with_its_forecasts,
    the_gate_lets_another_user_retrain_and_record,
    the_daemon_counts_for_a_gate_whose_user_cannot_read_the_table,
    the_gate_skips_a_retrain_that_is_over_and_the_webhook_is_told,
    a_gate_that_cannot_start_fails_its_unit,
    upgrades_in_place_and_keeps_the_config,
    an_upgrade_that_does_not_start_is_undone,
    a_bad_config_is_refused_and_causes_no_restart_loop,
    can_be_undone,
)

if __name__ == "__main__":
    if "whitebox.guest" not in Path("/proc/cmdline").read_text().split():
        sys.exit("These checks change the machine they run on: start them with tests/systemd/run")
    for check in CHECKS:
        try:
            check()
        except Exception:
            traceback.print_exc()
            print(sh("journalctl -n 60 -u whitebox -u retrain"))
            sys.exit(f"FAILED: {check.__name__}")
        print(f"ok: {check.__name__.replace('_', ' ')}")
    print("All checks passed")
