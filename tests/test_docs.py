"""The manual, held against the code."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from whitebox_daemon.cli import COMMANDS, command_parser
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Quota
from whitebox_daemon.worker import algorithms

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/commands.md").read_text()


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_the_reference_has_every_command_and_option_and_no_other():
    assert set(re.findall(r"`whitebox ([a-z][a-z-]*)", REFERENCE)) == set(COMMANDS)
    parsers = map(command_parser, COMMANDS)
    real = {name for each in parsers for action in each._actions for name in action.option_strings}
    assert options_in(REFERENCE) == options_in(" ".join([*real, "--version"]))


def test_the_reference_has_every_field_of_the_json():
    document = forecast_json(Forecast(0, "", Shape(1, 1, 1, 1, 1), Cost(""), Quota(), "fits", ""))
    assert [name for name in [*document, *document["table"]] if f"`{name}`" not in REFERENCE] == []


def test_every_algorithm_is_named():
    text = REFERENCE + (ROOT / "docs/topn.md").read_text()
    names = [name for library in algorithms.LIBRARIES for name in algorithms.of_library(library)]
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


def test_getting_started_works_as_written(tmp_path):
    text = (ROOT / "docs/getting-started.md").read_text().partition("## Forecast one")[2]
    (tmp_path / "config.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    (tmp_path / "train.py").write_text("print('trained')")
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    script = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n{commands}"
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "OVER  surprise.KNNBasic" in done.stdout
    assert "FITS  nightly" in done.stdout
    assert done.stdout.endswith("trained\n")
