"""The manual and the example name the keys that the code reads, and no others."""

import dataclasses
import re
from pathlib import Path

import pytest
import yaml

from whitebox_daemon import config
from whitebox_daemon.config import workloads
from whitebox_daemon.config.fields import fields_of
from whitebox_daemon.config.host import HostSettings
from whitebox_daemon.execution.obstacles import GuardSettings
from whitebox_daemon.notifiers import KINDS
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import LIMITED, Amounts
from whitebox_daemon.values.workload import Script, Workload
from whitebox_daemon.web.settings import WebSettings

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/configuration.md").read_text()
EXAMPLE = (ROOT / "config.example.yaml").read_text()
EXAMPLE_IN_FULL = re.sub(r"(?m)^( *)#(?=\S)", r"\1", EXAMPLE)


def fields(*classes):
    """Each key's field, with a section's keys as `section.key`."""
    found = {}
    for key, field in (pair for settings in classes for pair in fields_of(settings).items()):
        if field.kind is Host:
            found |= {f"{key}.{inner}": each for inner, each in fields(HostSettings).items()}
        elif dataclasses.is_dataclass(field.kind) and not hasattr(field.kind, "parse"):
            found |= {f"{key}.{inner}": each for inner, each in fields(field.kind).items()}
        elif field.kind == Amounts:
            found |= {f"{key}.{resource}": field for resource in LIMITED}
        else:
            found[key] = field
    return found


def among(keys, known):
    return {key for key in keys if key.partition(".")[0] in known}


TOP = [*fields(config.Config, WebSettings), *(f"trials.{key}" for key in fields(GuardSettings))]
SECTIONS = {
    "Top level": among(TOP, config.KEYS),
    "A table": {*fields(TableSettings)},
    "A workload": among(fields(Workload, Script), workloads.KEYS),
    "A notifier": {"type", *fields(*KINDS.values())},
}


def rows(heading):
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]


@pytest.mark.parametrize("heading", SECTIONS)
def test_the_manual_lists_every_key(heading):
    listed = [key for keys, _ in rows(heading) for key in re.findall(r"`(.*?)`", keys)]
    assert sorted(listed) == sorted(SECTIONS[heading])


@pytest.mark.parametrize("heading", ["Top level", "A table", "A workload"])
def test_the_manuals_defaults_are_the_codes(heading, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(first := re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
    plain, document = config.load(path), yaml.safe_load(first)
    target = {
        "Top level": document,
        "A table": document["tables"]["ratings"],
        "A workload": document["workloads"]["nightly-svd"],
    }[heading]
    for keys, defaults in rows(heading):
        if defaults.startswith(" `") and "sandbox" not in keys:
            quoted = (re.findall(r"`(.*?)`", cell) for cell in (keys, defaults))
            for key, default in zip(*quoted, strict=True):
                section, _, leaf = key.rpartition(".")
                (target.setdefault(section, {}) if section else target)[leaf] = default
    assert document != yaml.safe_load(first)
    path.write_text(yaml.safe_dump(document))
    assert config.load(path) == plain


def test_the_example_loads_as_it_is_and_with_every_option_on(tmp_path):
    assert list(config.load(ROOT / "config.example.yaml").workloads) == ["nightly-svd"]
    (tmp_path / "config.yaml").write_text(EXAMPLE_IN_FULL)
    assert len(config.load(tmp_path / "config.yaml").notifiers) == len(KINDS)


def test_the_example_shows_every_key():
    def keys(*sections):
        found = {key for section in sections for key in section}
        pairs = (pair for section in sections for pair in section.items())
        return found | {
            f"{key}.{sub}" for key, value in pairs if isinstance(value, dict) for sub in value
        }

    document = yaml.safe_load(EXAMPLE_IN_FULL)
    shown = {
        "Top level": keys(document),
        "A table": keys(*document["tables"].values()),
        "A workload": keys(*document["workloads"].values()),
        "A notifier": keys(*document["notifiers"]),
    }
    assert not any(SECTIONS[heading] - shown[heading] for heading in SECTIONS), shown
