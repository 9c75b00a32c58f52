"""The options that describe a workload on the command line."""

import argparse
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from whitebox_daemon.cli.setting_options import add_amount, add_settings, given_settings
from whitebox_daemon.cli.table_options import table_name
from whitebox_daemon.execution.memory.host import machine_bytes
from whitebox_daemon.methods import MODELS
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import BYTES, LIMITED, Amounts
from whitebox_daemon.values.workload import Script, Tariff, TrialLimits, Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import changed


def _split(word: str, option: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not (name and equals):
        raise WhiteboxError(f"{option} {word!r} must be written as NAME=VALUE")
    return name, value


def parse_params(words: Sequence[str], base: Mapping[str, Any] | None = None) -> dict[str, Any]:
    params = dict(base or {})
    for word in words:
        name, text = _split(word, "--param")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise WhiteboxError(f"--param {name}: {text!r} is not a YAML value") from error
        if isinstance(value, str):
            # YAML reads 1e-3 as text.
            with contextlib.suppress(ValueError):
                value = float(value)
        params = changed(params, {name: value})
    return params


def add_quota_arguments(parser: argparse.ArgumentParser) -> None:
    for each in LIMITED:
        add_amount(parser.add_argument, f"--max-{each}", each.traits.unit, f"the {each} quota")
    text = "the memory of the machine that will retrain, if not this one's"
    add_amount(parser.add_argument, "--host-memory", BYTES, text)


def quota_from(arguments: argparse.Namespace) -> Amounts:
    return {r: limit for r in LIMITED if (limit := vars(arguments)[f"max_{r}"])}


def host_from(arguments: argparse.Namespace, configured: Host | None = None) -> Host:
    """`--host-memory` holds whatever the workload's runs suggest."""
    host = configured or Host(machine_bytes())
    if not arguments.host_memory:
        return host
    return Host(arguments.host_memory, "shared" if host.is_shared else "own")


def add_workload_arguments(parser: argparse.ArgumentParser) -> None:
    """Everything but the algorithm and the quota."""
    add = parser.add_argument_group("the retrain").add_argument
    add("--param", action="append", default=[], metavar="K=V", help="a parameter of the algorithm")
    add("--env", action="append", default=[], metavar="K=V", help="an environment variable")
    add_settings(add, Workload)
    add_settings(add, Tariff)
    add = parser.add_argument_group("the trials").add_argument
    add("--model", choices=MODELS, default=Workload.model, help="how to predict the cost")
    add_settings(add, TrialLimits)


def workload_from(
    arguments: argparse.Namespace, algorithm: str | None, script: Script | None = None
) -> Workload:
    given, tariff = given_settings(arguments, Workload), given_settings(arguments, Tariff)
    if tariff and not arguments.watts:
        raise WhiteboxError("--price-per-kwh needs --watts")
    if "/" in given.get("python", ""):
        # Not resolved: following the symlink would lose the virtualenv.
        given["python"] = str(Path(given["python"]).absolute())
    workload = Workload(
        name=algorithm or "command",
        table=table_name(arguments),
        algorithm=algorithm,
        params=parse_params(arguments.param),
        script=script,
        env=dict(_split(word, "--env") for word in arguments.env),
        folder=Path.cwd() if script else None,
        quota=quota_from(arguments),
        host=host_from(arguments),
        model=arguments.model,
        trials=TrialLimits(**given_settings(arguments, TrialLimits)),
        tariff=Tariff(**tariff) if tariff else None,
        **given,
    )
    if algorithm:
        algorithms.check(algorithm, workload.params, workload.loader)
    return workload
