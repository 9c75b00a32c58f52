"""Reading format 1, whose documents have a field for each resource and no scope.

The same SQL gives a reader its views of such a history, and the migration its new documents.
"""

import json
import sqlite3
from typing import Any

Document = dict[str, Any]

# A round says too little of what it is valid for, so it is read beside its workload's forecast.
_RECORD_OF_ROUND = "(SELECT document FROM main.workloads AS own WHERE own.name = rounds.name)"
_DOCUMENTS = {
    "rounds": f"format1_round(document, {_RECORD_OF_ROUND})",
    "workloads": "format1_record(document)",
    **dict.fromkeys(("alerts", "forecasts", "real_runs", "outbox"), "format1(document)"),
}
_ESTIMATED = {"time": "time_seconds", "cpu": "cpu_seconds", "memory": "memory_bytes"}
_USED = {"time": "wall_seconds", "cpu": "cpu_seconds", "memory": "peak_bytes"}
_LEAST = {"time": "least_seconds", "memory": "least_bytes"}
_PREDICTED = {"time": "predicted_seconds", "memory": "predicted_bytes"}


def view_as_current(connection: sqlite3.Connection) -> None:
    """For a reader, who may have no right to write. The views hide the tables of their names."""
    _add_functions(connection)
    for table, document in _DOCUMENTS.items():
        keys = "name" if table in ("rounds", "workloads", "alerts") else "id, name, moment"
        select = f"SELECT {keys}, {document} AS document FROM main.{table} AS {table}"
        connection.execute(f"CREATE TEMP VIEW {table} AS {select}")


def rewrite(connection: sqlite3.Connection) -> None:
    _add_functions(connection)
    for table, document in _DOCUMENTS.items():
        connection.execute(f"UPDATE {table} SET document = {document}")


def _add_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("format1", 1, lambda text: json.dumps(_read(text)))
    connection.create_function("format1_record", 1, lambda text: json.dumps(_record(text)))
    connection.create_function("format1_round", 2, lambda *texts: json.dumps(_round(*texts)))


def _read(text: str) -> Document:
    document: Document = json.loads(text, object_hook=_keyed_by_resource)
    return document


def _taken(part: Document, fields: dict[str, str]) -> Document:
    values = {resource: part.pop(field, None) for resource, field in fields.items()}
    return {resource: value for resource, value in values.items() if value is not None}


def _keyed_by_resource(part: Document) -> Document:
    """A trial or a run has an outcome, and a quota has nothing but its limits."""
    if "outcome" in part:
        part["used"] = _taken(part, _USED)
        if "definition" in part:
            part["predicted"] = _taken(part, _PREDICTED)
            part["scope"] = {"definition": part.pop("definition")}
    elif part and part.keys() <= {"time_seconds", "memory_bytes"}:
        return _taken(part, _ESTIMATED)
    elif "time_seconds" in part or "memory_bytes" in part:
        part["estimates"], part["least"] = _taken(part, _ESTIMATED), _taken(part, _LEAST)
    return part


def _record(text: str) -> Document:
    record = _read(text)
    forecast = record["forecast"]
    # Without a cost, the daemon may have found its trials outdated.
    doubt = None if forecast["cost"].get("estimates") else forecast["reason"]
    return record | {"scope": {"definition": forecast["definition"]}, "doubt": doubt}


def _round(text: str, record_text: str | None) -> Document:
    found, definition = _read(text), "unknown"
    evidence = found["evidence"]
    if record_text:
        forecast = _read(record_text)["forecast"]
        was_killed = any(trial["outcome"] != "done" for trial in evidence["trials"])
        if forecast["cost"].get("estimates") or (was_killed and forecast["verdict"] == "over"):
            definition = forecast["definition"]
    evidence["scope"] = {"definition": definition, "machine": "format 1"}
    return found
