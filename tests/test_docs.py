"""The manual, held against the code."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from whitebox_daemon.cli import COMMANDS, command_parser
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.table import Shape
from whitebox_daemon.worker import algorithms

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/commands.md").read_text()
PUBLIC_IMPORTS = {
    "whitebox_daemon.generated": ["generate_ratings"],
    "whitebox_daemon.neighbors": ["SLIM", "ItemKNN", "item_graph"],
    "whitebox_daemon.neighbors.evaluation": [
        "hit_rate",
        "leave_one_out",
        "recall",
        "welch_p_value",
    ],
}
TRAIN = """
import sys
rows = [line.split(",") for line in open(sys.argv[1])]
open("model", "w").write(str(len(rows)))
"""


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_the_reference_has_every_command_and_option_and_no_other():
    assert set(re.findall(r"`whitebox ([a-z][a-z-]*)", REFERENCE)) == set(COMMANDS)
    parsers = map(command_parser, COMMANDS)
    real = {name for each in parsers for action in each._actions for name in action.option_strings}
    assert options_in(REFERENCE) == options_in(" ".join([*real, "--version"]))


def test_the_reference_has_every_field_of_the_json():
    document = forecast_json(Forecast(0, "", Shape(1, 1, 1, 1, 1), Cost(""), {}, "fits", ""))
    assert [name for name in [*document, *document["table"]] if f"`{name}`" not in REFERENCE] == []


def test_every_algorithm_is_named():
    text = REFERENCE + (ROOT / "docs/algorithms.md").read_text()
    names = [algorithm.name.partition(".")[2] for algorithm in algorithms.every()]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_python_imports_are_documented_and_work():
    text = "".join(page.read_text() for page in PAGES)
    lines = re.findall(r"from (whitebox_daemon[\w.]*) import ([\w, ]+)", text)
    imports = {module: names.partition(" as ")[0].split(", ") for module, names in lines}
    assert imports == PUBLIC_IMPORTS
    for module, names in imports.items():
        assert all(callable(getattr(importlib.import_module(module), name)) for name in names)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_tutorial_leads_to_a_gated_retrain(tmp_path):
    """In a folder that stands for the server. One pass of the daemon stands for the service."""
    if not (shutil.which("bwrap") or os.environ.get("CI")):
        pytest.skip("needs bubblewrap")

    def here(text):
        text = text.replace("/srv/reco/venv/bin/python", sys.executable)
        text = text.replace("/usr/local/bin/", "").replace("sudo -u whitebox ", "")
        return re.sub("/srv/reco|/etc/whitebox", str(tmp_path), text)

    def run(script):
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "WHITEBOX_CONFIG": str(tmp_path / "config.yaml"),
        }
        command = ["sh", "-ec", here(script)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "config.yaml").write_text(here(*blocks("getting-started.md", "yaml")))
    (tmp_path / "train.py").write_text(TRAIN)
    run(blocks("tables.md", "sh")[0])
    unit = (ROOT / "systemd/examples/retrain.service").read_text().replace("\\\n", "")
    stand_ins = {
        "sudo systemctl reload whitebox": "whitebox run --once",
        "sudo systemctl start retrain": "\n".join(re.findall(r"(?m)^Exec\w+=(.*)", unit)),
    }
    printed = ""
    for line in "".join(blocks("getting-started.md", "sh")).splitlines():
        assert not (tmp_path / "model").exists() or "whitebox runs" in line
        if line in stand_ins or line.startswith("sudo -u whitebox "):
            printed += run(stand_ins.get(line, line))
    assert "FITS  nightly-svd" in printed
    assert "succeeded" in printed
    assert (tmp_path / "model").read_text() == "400001"
