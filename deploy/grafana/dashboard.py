"""Builds the dashboard: `python deploy/grafana/dashboard.py > deploy/grafana/whitebox.json`."""

import json
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as schema
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = schema.DataSourceRef(type_val="prometheus", uid="${datasource}")
INSTANCE = '{instance=~"$instance"}'
WORKLOAD = '{instance=~"$instance", workload=~"$workload"}'
# Other programs export process_* too.
DAEMONS = f"and on (job, instance) whitebox_config_ok{INSTANCE}"
DASHED = {"fill": "dash", "dash": [10, 10]}
VERDICTS = {
    "over": "red",
    "at_risk": "orange",
    "unknown": "purple",
    "fits": "green",
    "no_quota": "blue",
}


def properties(values: Mapping[str, object]) -> list[schema.DynamicConfigValue]:
    return [schema.DynamicConfigValue(name, value) for name, value in values.items()]


def cells(kind: str) -> dict[str, object]:
    """Grafana reads the first key up to 9.3, and the second from 9.4."""
    return {"custom.displayMode": kind, "custom.cellOptions": {"type": kind}}


def coloured(unit: str, *steps: tuple[float | None, str]) -> dict[str, object]:
    thresholds = [schema.Threshold(value, colour) for value, colour in steps]
    return {
        "unit": unit,
        "thresholds": schema.ThresholdsConfig(schema.ThresholdsMode.ABSOLUTE, thresholds),
        **cells("color-text"),
    }


def line(colour: str, **custom: object) -> dict[str, object]:
    options = {f"custom.{name}": value for name, value in custom.items()}
    return {"color": {"mode": "fixed", "fixedColor": colour}, **options}


def overview() -> table.Panel:
    """Each query has the labels instance and workload alone, so they merge into one row each."""
    verdict = " or ".join(
        f'(whitebox_verdict{{instance=~"$instance", workload=~"$workload", verdict="{name}"}} == 1)'
        f" * {rank}"
        for rank, name in enumerate(VERDICTS)
    )
    names = {
        str(rank): schema.ValueMappingResult(name.replace("_", " "), colour, index=rank)
        for rank, (name, colour) in enumerate(VERDICTS.items())
    }
    used = 'whitebox_quota_used_ratio{instance=~"$instance", workload=~"$workload", resource="%s"}'
    share = coloured("percentunit", (None, "green"), (0.8, "orange"), (1, "red")) | {"decimals": 0}
    columns: dict[str, tuple[str, Mapping[str, object]]] = {
        "Verdict": (
            verdict,
            {"mappings": [schema.ValueMap(names)], **cells("color-background")},
        ),
        "Time quota used": (used % "time", share),
        "Memory quota used": (used % "memory", share),
        "Days to breach": (
            f"clamp_min(whitebox_breach_timestamp_seconds{WORKLOAD} - time(), 0) / 86400",
            coloured("none", (None, "red"), (3, "orange"), (14, "text")) | {"decimals": 0},
        ),
        "Age": (
            f"time() - whitebox_forecast_checked_timestamp_seconds{WORKLOAD}",
            coloured("s", (None, "text"), (86400, "red")),
        ),
    }
    panel = (
        table.Panel()
        .title("Next retrains")
        .description("Age is the time since the forecast was last checked against its table.")
        .datasource(SOURCE)
        .span(24)
        .height(8)
        .no_value("-")
        .sort_by([common.TableSortByFieldState().display_name("Verdict").desc(False)])
        .with_transformation(schema.DataTransformerConfig("merge", options={}))
        .with_transformation(
            schema.DataTransformerConfig("organize", options={"excludeByName": {"Time": True}})
        )
    )
    for letter, (title, (expression, look)) in zip(ascii_uppercase, columns.items(), strict=False):
        query = prometheus.Dataquery().expr(f"min by (instance, workload) ({expression})")
        panel.with_target(query.ref_id(letter).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(f"Value #{letter}", properties({"displayName": title, **look}))
    return panel


def graph(title: str, unit: str, span: int, queries: Sequence[tuple[str, str]]) -> timeseries.Panel:
    panel = (
        timeseries.Panel()
        .title(title)
        .datasource(SOURCE)
        .unit(unit)
        .min(0)
        .span(span)
        .height(8)
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    )
    for letter, (legend, expression) in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(
            prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(letter).range()
        )
    return panel


def cost_graph(title: str, resource: str, unit: str, display_unit: str) -> timeseries.Panel:
    """Grafana fills a band between series of fixed names, so each workload has a row of its own.

    Servers that share a workload's name are shown at their worst; choose an instance to part them.
    """
    queries = [
        ("predicted", f"max(whitebox_predicted_{resource}_{unit}{WORKLOAD})"),
        ("high", f"max(whitebox_predicted_{resource}_high_{unit}{WORKLOAD})"),
        ("low", f"max(whitebox_predicted_{resource}_low_{unit}{WORKLOAD})"),
        ("quota", f"min(whitebox_quota_{resource}_{unit}{WORKLOAD})"),
        ("last real run", f"max(whitebox_real_{resource}_{unit}{WORKLOAD})"),
    ]
    looks = {
        "predicted": line("blue", lineWidth=2),
        "high": line("blue", lineWidth=0, fillBelowTo="low", fillOpacity=20),
        "low": line("blue", lineWidth=0),
        "quota": line("red", lineStyle=DASHED),
        "last real run": line("green", lineInterpolation="stepAfter"),
    }
    panel = graph(title, display_unit, 12, queries).description(
        "With several instances chosen: the highest cost against the lowest quota."
    )
    for name, look in looks.items():
        panel.override_by_name(name, properties(look))
    return panel


def coming_day() -> timeseries.Panel:
    """Prometheus has no samples from the future, so each step reads the plan as it stands now."""

    def plan(name: str) -> str:
        return f"whitebox_planned_run_{name}{INSTANCE} @ start()"

    # A run that is shorter than a step still fills one.
    begun = f"{plan('start_timestamp_seconds')} < time() + $__interval_ms / 1000"
    going = f"{plan('latest_end_timestamp_seconds')} > time()"
    memory = plan("memory_high_bytes")
    # Grafana stacks only series that have a value at every step.
    held = f"({memory} and {begun} and {going}) or 0 * {memory}"
    queries = [
        ("{{workload}}", f"max by (workload) ({held})"),
        ("host's memory", f"min(whitebox_host_memory_bytes{INSTANCE} @ start())"),
    ]
    host = line("red", lineStyle=DASHED, lineWidth=1, fillOpacity=0, stacking={"mode": "none"})
    return (
        graph("The coming day", "bytes", 16, queries)
        .description(
            "Each scheduled retrain at the upper bounds of its time and memory. Where the stack "
            "passes the line, the host may run out. With several servers, choose one instance."
        )
        .time_from("+24h")
        .interval("1m")
        .line_interpolation(styles.LineInterpolation.STEP_AFTER)
        .line_width(0)
        .fill_opacity(70)
        .show_points(styles.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
        .override_by_query("B", properties(host))
    )


def host_peak_graph() -> timeseries.Panel:
    queries = [
        ("predicted", f"max(whitebox_host_predicted_peak_memory_bytes{INSTANCE})"),
        ("high", f"max(whitebox_host_predicted_peak_memory_high_bytes{INSTANCE})"),
        ("host's memory", f"min(whitebox_host_memory_bytes{INSTANCE})"),
    ]
    return (
        graph("Predicted peak", "bytes", 8, queries)
        .description("The most memory that the host's retrains will use at once.")
        .override_by_name("predicted", properties(line("blue", lineWidth=2)))
        .override_by_name("high", properties(line("blue", lineStyle=DASHED)))
        .override_by_name("host's memory", properties(line("red", lineStyle=DASHED)))
    )


def growth_graph(count: str) -> timeseries.Panel:
    chosen = f"and on (instance, table) whitebox_workload_info{WORKLOAD}"
    query = ("{{table}} on {{instance}}", f"whitebox_table_{count}{INSTANCE} {chosen}")
    return graph(count.capitalize(), "short", 8, [query])


def own_cost_graphs() -> list[timeseries.Panel]:
    def hourly(name: str) -> str:
        return f"sum by (instance) (increase({name}{INSTANCE}[1h]))"

    spent = [
        ("trials on {{instance}}", hourly("whitebox_trial_seconds_total")),
        ("scans on {{instance}}", hourly("whitebox_table_scan_seconds_total")),
    ]
    errors = [
        ("tables on {{instance}}", hourly("whitebox_table_errors_total")),
        ("workloads on {{instance}}", hourly("whitebox_workload_errors_total")),
        ("notifiers on {{instance}}", hourly("whitebox_notification_failures_total")),
    ]
    cpu = f"rate(process_cpu_seconds_total{INSTANCE}[$__rate_interval]) {DAEMONS}"
    memory = f"process_resident_memory_bytes{INSTANCE} {DAEMONS}"
    return [
        graph("Time spent in the last hour", "s", 6, spent),
        graph("Daemon's share of a core", "percentunit", 6, [("{{instance}}", cpu)]),
        graph("Daemon's memory", "bytes", 6, [("{{instance}}", memory)]),
        graph("Errors in the last hour", "short", 6, errors),
    ]


def label_variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(schema.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(schema.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(schema.VariableOption(selected=True, text="All", value="$__all"))
    )


def as_grafana_saves_it(board: dict[str, Any]) -> dict[str, Any]:
    """Fills in what the SDK leaves out, or gets wrong, and some versions of Grafana rely on."""
    board["annotations"] = {"list": []}
    for variable in board["templating"]["list"]:
        # Grafana 9 and 10 file a variable under its id and look it up by its name. The SDK's
        # default id is all zeros.
        variable["id"] = variable["name"]
        variable.setdefault("refresh", schema.VariableRefresh.ON_DASHBOARD_LOAD)
        variable.setdefault("current", {})
        variable.setdefault("options", [])
    for panel in board["panels"]:
        for target in panel.get("targets", []):
            target["datasource"] = panel["datasource"]
        if "fieldConfig" in panel:
            panel["fieldConfig"]["defaults"].setdefault("custom", {})
    return board


def build() -> str:
    board = (
        dashboard.Dashboard("Whitebox")
        .uid("whitebox")
        .description("What the next retrains will cost, against their quotas.")
        .tags(["whitebox"])
        .time("now-7d", "now")
        .refresh("1m")
        .tooltip(schema.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(label_variable("instance", "whitebox_config_ok"))
        .with_variable(label_variable("workload", f"whitebox_workload_info{INSTANCE}"))
    )
    rows: list[tuple[dashboard.Row, Sequence[table.Panel | timeseries.Panel]]] = [
        (dashboard.Row("Workloads"), [overview()]),
        (dashboard.Row("The host"), [coming_day(), host_peak_graph()]),
        (
            dashboard.Row("$workload").repeat("workload"),
            [
                cost_graph("Wall time", "training", "seconds", "s"),
                cost_graph("Peak memory", "memory", "bytes", "bytes"),
            ],
        ),
        (dashboard.Row("Table growth"), [*map(growth_graph, ("ratings", "users", "items"))]),
        (dashboard.Row("Whitebox's own cost"), own_cost_graphs()),
    ]
    for number, (row, panels) in enumerate(rows, 1):
        board.with_row(row.id(10 * number))
        for place, panel in enumerate(panels, 1):
            board.with_panel(panel.id(10 * number + place))
    built = json.loads(JSONEncoder().encode(board.build()))
    return json.dumps(as_grafana_saves_it(built), sort_keys=True, indent=2)


if __name__ == "__main__":
    print(build())
