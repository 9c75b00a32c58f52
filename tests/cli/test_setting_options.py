"""An option and its config key mean the same, and refuse the same values in the same words."""

from dataclasses import replace

import pytest
import yaml

from whitebox_daemon.cli import COMMANDS, command_parser
from whitebox_daemon.cli.table_options import table_settings
from whitebox_daemon.cli.workload_options import workload_from
from whitebox_daemon.config import ConfigError, load

SETTINGS = [
    ("workloads.w.fits", "3", "0"),
    ("workloads.w.trials.seed", "0", "-1"),
    ("workloads.w.trials.budget", "1h30m", "0s"),
    ("workloads.w.trials.memory_cap", "2Gi", "2g"),
    ("workloads.w.trials.upper_share", "25%", "1.5"),
    ("workloads.w.trials.accuracy_threshold", "0.3", "nan"),
    ("workloads.w.tariff.watts", "65", "0"),
    ("workloads.w.tariff.price_per_kwh", "0", "-0.1"),
    ("tables.t.separator", "::", '"'),
    ("tables.t.max_rejected_share", "0", "1"),
    ("tables.t.max_ids", "1_000", "many"),
    ("tables.t.timeout", "5s", "5"),
]


def from_config(folder, key, text):
    workload = {"table": "t", "algorithm": "surprise.SVD", "tariff": {"watts": 9}}
    section = document = {"tables": {"t": {"path": "/t"}}, "workloads": {"w": workload}}
    *parents, leaf = key.split(".")
    for parent in parents:
        section = section.setdefault(parent, {})
    section[leaf] = text
    (folder / "config.yaml").write_text(yaml.safe_dump(document))
    config = load(folder / "config.yaml")
    return config.tables["t"], config.workloads["w"]


def from_options(key, text):
    option = f"--{key.rpartition('.')[2].replace('_', '-')}={text}"
    arguments = command_parser("estimate").parse_args(["/t", "--watts=9", option])
    return table_settings(arguments), replace(workload_from(arguments, "surprise.SVD"), name="w")


@pytest.mark.parametrize(("key", "good", "bad"), SETTINGS)
def test_an_option_is_read_as_its_key_is(tmp_path, capsys, key, good, bad):
    assert from_options(key, good) == from_config(tmp_path, key, good)
    with pytest.raises(ConfigError, match=rf"config\.yaml:\d+: {key}: ") as refused:
        from_config(tmp_path, key, bad)
    with pytest.raises(SystemExit):
        from_options(key, bad)
    assert str(refused.value).partition(f"{key}: ")[2] in capsys.readouterr().err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_argument_has_help(name):
    parser = command_parser(name)
    assert all(action.help for action in parser._actions)
    assert f"whitebox {name}" in parser.format_help()
