from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whitebox_daemon.config import KEYS, ConfigError, load, workloads, yaml_nodes
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.workload import Schedule

CLEAN = """\
state_dir: state            # relative paths start at the config file
listen: 127.0.0.1:19732
tables:
  ratings:
    path: ratings.csv
    poll: 1m
workloads:
  nightly-svd:
    table: ratings
    algorithm: surprise.SVD
    params: {n_factors: 100}
    quota: {time: 30m, memory: 8GiB}
  own-script:
    table: ratings
    command: [/opt/reco/venv/bin/python, /opt/reco/train.py, "{ratings}"]
    quota: {memory: 8GiB}
notifiers:
  - type: webhook
    url: http://127.0.0.1:9000/hook
"""
ONE = "tables: {t: {path: r.csv}}\nworkloads:\n  w:\n    table: t\n    "
SVD = ONE + "algorithm: surprise.SVD\n    "
PROPERTY = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return read


def test_a_plain_config(read, tmp_path):
    config = read(CLEAN)
    assert config.state_dir == tmp_path / "state"
    table = config.tables["ratings"]
    assert (table.path, table.poll_seconds) == (tmp_path / "ratings.csv", 60)
    svd, script = config.workloads.values()
    assert (svd.params, svd.quota) == ({"n_factors": 100}, {TIME: 1800, MEMORY: 8 * 2**30})
    assert (script.script.command[2], script.folder) == ("{ratings}", tmp_path)
    assert config.secrets == {"notifiers[0].url": Secret("http://127.0.0.1:9000/hook")}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("\n", "  \n\n"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("8GiB", "8 gib").replace("30m", '"0.5h"'),
        CLEAN.replace('[/opt/reco/venv/bin/python, /opt/reco/train.py, "{ratings}"]',
                      "/opt/reco/venv/bin/python '/opt/reco/train.py' {ratings}"),
        yaml.safe_dump(yaml.safe_load(CLEAN), default_flow_style=True),
        "x-usual: &usual {table: ratings, quota: {}}\n"
        + CLEAN.replace("table: ratings", "<<: *usual"),
    ],
)  # fmt: skip
def test_however_it_is_saved_it_reads_the_same(read, saved):
    assert read(saved) == read(CLEAN)


def test_it_reads_the_same_from_any_folder(read, tmp_path, monkeypatch):
    config = read(CLEAN)
    (tmp_path / "link").symlink_to(tmp_path)
    monkeypatch.chdir("/")
    other = load(Path(*tmp_path.parts[1:], "link", "config.yaml"))
    assert (other.tables, other.workloads) == (config.tables, config.workloads)


def test_yamls_traps_are_not_sprung(read, tmp_path):
    config = read("""
trials: {quiet_windows: 22:30-06:00}
tables:
  no: {path: 010, columns: {user: 2, item: "3"}}
  db: {url: "sqlite:///shop.db", table: reviews}
workloads:
  2024:
    table: no
    algorithm: surprise.SVD
    params: {lr_all: 1e-3, n_factors: 010, biased: no, random_state: None}
    env: {A: 010, B: no, C: "", D: 22:30}
    python: venv/bin/python
    schedule: 30 2 * * *
  knn: {table: db, algorithm: surprise.KNNBasic, params: {sim_options.user_based: false}}
""")
    table, workload = config.tables["no"], config.workloads["2024"]
    assert (table.path.name, table.columns.user, table.columns.item) == ("010", 2, "3")
    assert config.tables["db"].url == f"sqlite:///{tmp_path}/shop.db"
    assert workload.params == {
        "lr_all": 0.001,
        "n_factors": 10,
        "biased": False,
        "random_state": None,
    }
    assert workload.env == {"A": "010", "B": "no", "C": "", "D": "22:30"}
    assert workload.python == f"{tmp_path}/venv/bin/python"
    assert workload.schedule == Schedule("30 2 * * *")
    assert config.workloads["knn"].params == {"sim_options": {"user_based": False}}
    assert config.guard.quiet_windows[0].start_minute == 22 * 60 + 30


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: the config is empty"),
        ("- a", "must be a section"),
        ("a: 1\n---\nb: 2", ":3: a second YAML document"),
        ("tables:\n\tt: 1", ":2: not YAML"),
        ("# caf\xe9\n\nstate_dir: s".encode("cp1252"), ":1: invalid"),
        ("tabels: {}", ":1: tabels: unknown key; did you mean tables?"),
        ("listen: a:1\nlisten: b:2", ":2: the key 'listen' is also on line 1"),
        ("listen: 19732", ":1: listen: "),
        ("state_dir:", "state_dir: has no value"),
        ("state_dir: !!python/object/apply:os.getcwd []", "tags aren't read"),
        ("tls:", "tls: needs the key cert_file"),
        ("stale_after: 24", "stale_after: '24' is not a duration"),
        ("tables: {t: {poll: 1m}}", "tables.t: give the table's path"),
        ("tables: {t: {path: a, poll: 0s}}", "tables.t.poll: must be more than zero"),
        ("tables: {t: {path: a, poll: 99999999999999w}}", "tables.t.poll: is over the limit"),
        ('tables: {"a\\nb": {path: a}}', "printable"),
        ("notifiers: [{url: http://a}]", "notifiers[0]: needs the key type"),
        ("notifiers: [{type: webhok}]", "notifiers[0].type: 'webhok' is unknown; did you mean"),
        ("notifiers: [{type: webhook}]", "notifiers[0]: needs the key url"),
        (
            "workloads: {w: {table: t, algorithm: surprise.SVD}}",
            "workloads.w.table: 't' is unknown",
        ),
        (ONE + "fits: 2", "workloads.w: needs either algorithm or command"),
        (ONE + "algorithm: surprise.SDV", ":5: workloads.w.algorithm: "),
        (ONE + "command: [a, {ratings}]", "workloads.w.command[1]: must be one value; put quotes"),
        (ONE + "command: a\n    params: {}", "workloads.w.params: goes only with algorithm"),
        (SVD + "params: {n_factor: 5}", ":6: workloads.w.params: "),
        (SVD + "params: {a.b: 1, a: {b: 2}}", "a.b is given twice"),
        (SVD + "quota: {memory: 8g}", ":6: workloads.w.quota.memory: '8g' is not a size"),
        (SVD + "quota: {memory: }", "workloads.w.quota.memory: has no value"),
        (SVD + "quota: {memory:8GiB}", "quota.memory:8GiB: unknown key"),
        (SVD + "quota:", "workloads.w.quota: has no value"),
        (SVD + "fits: 0", "workloads.w.fits: must be 1 or more"),
        (SVD + "trials:\n      seed: -1", ":7: workloads.w.trials.seed: can't be negative"),
        (SVD + "schedule: 61 * * * *", "workloads.w.schedule: '61 * * * *' is not a cron"),
        (SVD + "schedule: */5 * * * *", "put quotes round"),
        (SVD + "schedule: {cron: '@daily', time_zone: Mars}", "'Mars' is not a time zone"),
        (SVD + "tariff: {watts: 1e999}", "tariff.watts: '1e999' is not a number"),
        pytest.param("#" * (yaml_nodes.MAX_BYTES + 1), "is over 4 MiB", id="size"),
        pytest.param("- " * 10**6, "nested deeper", id="block nesting"),
        pytest.param("a: " + "[" * 10**6, "nest", id="nesting"),
        pytest.param(
            "x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(3000)),
            "nested deeper",
            id="nesting by alias",
        ),
        pytest.param(
            "x-0: &a0 x\n"
            + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)),
            "more than the limit of 200,000 values",
            id="billion laughs",
        ),
        ("a: &a [*a]", "*a has no &a above it"),
    ],
)
def test_a_fault_is_one_line_that_names_its_place(read, content, message):
    with pytest.raises(ConfigError) as caught:
        read(content)
    assert message in str(caught.value)
    assert "config.yaml" in str(caught.value) and "\n" not in str(caught.value)


def test_a_missing_config_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"can't read the config .*none\.yaml: No such file"):
        load(tmp_path / "none.yaml")


def test_a_secret_is_not_quoted_in_an_error(read):
    with pytest.raises(ConfigError) as caught:
        read("notifiers: [{type: webhook, url: hooks.example.com/s3cret}]")
    assert "s3cret" not in str(caught.value)


def loads_or_is_refused(read, content):
    try:
        assert read(content).state_dir.is_absolute()
    except ConfigError as error:
        assert len(str(error).splitlines()) == 1


@PROPERTY
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 8),
    st.text(" \t\n:-[]{}#&*!|'\"%,?~0é\0", max_size=4),
)
def test_no_slip_of_the_keys_gives_a_traceback(read, at, removed, typed):
    loads_or_is_refused(read, CLEAN[:at] + typed + CLEAN[at + removed :])


ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["time", "cron", "seed", "n_factors", "env", ""]), inner)
    ),
    max_leaves=4,
)


@settings(PROPERTY, max_examples=300)
@given(st.sampled_from([*KEYS, *workloads.KEYS]), ANY_VALUE)
def test_no_value_under_any_key_gives_a_traceback(read, key, value):
    document = yaml.safe_load(SVD)
    (document["workloads"]["w"] if key in workloads.KEYS else document)[key] = value
    loads_or_is_refused(read, yaml.safe_dump(document))


@PROPERTY
@given(
    st.dictionaries(
        st.from_regex(r"[A-Z_]{1,5}", fullmatch=True), st.text().filter(str.isprintable)
    )
)
def test_text_comes_through_as_it_was_written(read, env):
    document = yaml.safe_load(SVD)
    document["workloads"]["w"]["env"] = env
    assert read(yaml.safe_dump(document, allow_unicode=True)).workloads["w"].env == env
