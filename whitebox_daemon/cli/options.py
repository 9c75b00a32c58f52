"""The options that describe a workload on the command line."""

import argparse
import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml

from whitebox_daemon.methods import MODELS
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import LIMITED, Amounts, Resource
from whitebox_daemon.values.units import parse_duration, parse_size
from whitebox_daemon.values.workload import (
    Loader,
    Script,
    Tariff,
    TrialLimits,
    Workload,
)
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import changed


def positive[Number: (int, float)](parse: Callable[[str], Number]) -> Callable[[str], Number]:
    """An argparse type that shows the parser's own message."""

    def convert(text: str) -> Number:
        try:
            value = parse(text)
        except (WhiteboxError, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error)) from error
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"{text!r} must be above zero")
        return value

    return convert


duration = positive(parse_duration)
size = positive(parse_size)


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


def add_amount(
    parser: argparse.ArgumentParser, option: str, dest: str, resource: Resource, meaning: str
) -> None:
    unit = resource.traits.unit
    text = f"{meaning}, as in {unit.example}"
    parser.add_argument(option, dest=dest, type=positive(unit.parse), metavar="AMOUNT", help=text)


def add_quota_arguments(parser: argparse.ArgumentParser) -> None:
    for resource in LIMITED:
        add_amount(
            parser, f"--max-{resource}", f"max_{resource}", resource, f"the {resource} quota"
        )


def quota_from(arguments: argparse.Namespace) -> Amounts:
    return {r: limit for r in LIMITED if (limit := vars(arguments)[f"max_{r}"])}


def add_workload_arguments(parser: argparse.ArgumentParser) -> None:
    """Everything but the algorithm and the quota."""
    add = parser.add_argument_group("the retrain").add_argument
    add("--param", action="append", default=[], metavar="K=V", help="a parameter; a dotted K nests")
    add(
        "--loader",
        choices=get_args(Loader),
        default="pandas",
        help="how the retrain reads the table",
    )
    add("--fits", type=positive(int), default=1, metavar="N", help="fits in one retrain")
    add("--python", metavar="PATH", help="the retrain's interpreter")
    add("--env", action="append", default=[], metavar="K=V", help="a variable of its environment")
    add("--watts", type=positive(float), metavar="W", help="power drawn, for energy and price")
    add("--price-per-kwh", type=positive(float), metavar="P", help="the tariff; needs --watts")
    add = parser.add_argument_group("the trials").add_argument
    defaults = TrialLimits()
    add("--model", choices=MODELS, default="default", help="the cost model")
    add("--budget", type=duration, metavar="D", help="the most time to spend on trials")
    add("--memory-cap", type=size, metavar="S", help="the most memory for a trial")
    add("--seed", type=int, default=defaults.seed, help="chooses the samples")
    add("--rmse", action="store_true", help="also predict the full model's RMSE")
    add(
        "--upper-share",
        type=positive(float),
        default=defaults.upper_share,
        metavar="X",
        help="paper models: the largest sample",
    )
    add(
        "--accuracy-threshold",
        type=positive(float),
        default=defaults.accuracy_threshold,
        metavar="X",
        help="paper models: when to stop repeating a sample",
    )


def workload_from(
    arguments: argparse.Namespace, algorithm: str | None, script: Script | None = None
) -> Workload:
    params = parse_params(arguments.param)
    if algorithm:
        algorithms.check(algorithm, params, arguments.loader)
    if arguments.price_per_kwh and not arguments.watts:
        raise WhiteboxError("--price-per-kwh needs --watts")
    if arguments.upper_share > 1:
        raise WhiteboxError("--upper-share is a share, so at most 1")
    python = arguments.python
    return Workload(
        name=algorithm or "command",
        table=arguments.table or Path(arguments.location).name.partition("?")[0],
        algorithm=algorithm,
        params=params,
        script=script,
        loader=arguments.loader,
        fits=arguments.fits,
        # Not resolved: following the symlink would lose the virtualenv.
        python=str(Path(python).absolute()) if python and "/" in python else python,
        env=dict(_split(word, "--env") for word in arguments.env),
        folder=Path.cwd() if script else None,
        quota=quota_from(arguments),
        model=arguments.model,
        trials=TrialLimits(
            budget_seconds=arguments.budget,
            memory_cap_bytes=arguments.memory_cap,
            seed=arguments.seed,
            upper_share=arguments.upper_share,
            accuracy_threshold=arguments.accuracy_threshold,
        ),
        predict_rmse=arguments.rmse,
        tariff=Tariff(arguments.watts, arguments.price_per_kwh) if arguments.watts else None,
    )
