"""What Grafana 9 to 12 need of a dashboard's JSON, by their source."""

import json
import re
import subprocess
import sys

from tests.support.monitoring import DEPLOY

TEXT = (DEPLOY / "grafana/whitebox.json").read_text()
BOARD = json.loads(TEXT)
VARIABLES = BOARD["templating"]["list"]


def test_the_dashboard_is_what_its_script_builds():
    built = subprocess.check_output([sys.executable, DEPLOY / "grafana/dashboard.py"], text=True)
    assert built == TEXT


def test_every_variable_that_is_used_is_filed_under_its_name():
    filed = {each.get("id", each["name"]): each["name"] for each in VARIABLES}
    assert filed == {name: name for name in re.findall(r"\$\{?([a-z]\w*)", TEXT)}


def test_every_variable_has_a_current_value_and_loads_its_options():
    for variable in VARIABLES:
        assert isinstance(variable["current"], dict) and variable["options"] == []
        assert variable["refresh"] in (1, 2)


def test_every_query_goes_to_the_chosen_data_source():
    panels = [panel for panel in BOARD["panels"] if panel["type"] != "row"]
    askers = [*panels, *(each for panel in panels for each in panel["targets"]), *VARIABLES[1:]]
    assert (VARIABLES[0]["type"], VARIABLES[0]["query"]) == ("datasource", "prometheus")
    assert {each["datasource"]["uid"] for each in askers} == {"${datasource}"}


def test_tables_have_what_the_migration_to_schema_38_reads():
    [table] = [panel["fieldConfig"] for panel in BOARD["panels"] if panel["type"] == "table"]
    assert "custom" in table["defaults"]
    for override in table["overrides"]:
        values = {each["id"]: each["value"] for each in override["properties"]}
        assert values["custom.displayMode"] == values["custom.cellOptions"]["type"]
