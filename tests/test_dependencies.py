"""What pyproject.toml declares, against what is installed and what is imported."""

import ast
import sys
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.monitoring import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
GROUPS = {"base": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}
DEVELOPMENT = ("dev", "bench", "benchmark")
TOOLS = {"import-linter", "mypy", "pytest-timeout", "pytest-xdist", "ruff", "types-pyyaml"}
TOOLS |= {"connectorx", "polars"}
"""Run, and never imported."""


def declared(groups):
    return {canonicalize_name(Requirement(line).name) for group in groups for line in GROUPS[group]}


def imported(*folders):
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    modules = set()
    for node in (node for path in files for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    modules -= sys.stdlib_module_names | {"whitebox_daemon", "tests", "benchmarks"}
    owners = metadata.packages_distributions()
    ours = {name for path in files for name in (path.stem, path.parent.name)} - owners.keys()
    return {canonicalize_name(owners.get(module, [module])[0]) for module in modules - ours}


def test_the_package_requires_exactly_what_it_imports():
    assert imported("whitebox_daemon") == declared(GROUPS.keys() - DEVELOPMENT)


def test_tests_and_benchmarks_require_exactly_what_they_use():
    used = imported("tests", "benchmarks", "deploy") | TOOLS
    assert declared(DEVELOPMENT) <= used <= declared(GROUPS)


def test_each_lower_bound_is_a_release_that_the_suite_has_passed_on():
    """What is installed may be newer, since a new release says nothing against a bound."""
    lines = (ROOT / "tests/tested-versions.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if not line.startswith("#"))
    groups = [group for name, group in GROUPS.items() if name != "benchmark"]  # Never installed.
    for requirement in (Requirement(line) for group in groups for line in group):
        bounds = [each.version for each in requirement.specifier if each.operator in (">=", "==")]
        assert bounds == [tested[requirement.name]], requirement
        assert Version(metadata.version(requirement.name)) in requirement.specifier, requirement


def test_the_required_python_is_the_one_that_runs_the_tests():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert version == "{}.{}".format(*sys.version_info)
