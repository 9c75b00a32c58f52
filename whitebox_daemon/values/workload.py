"""What is retrained, and under which limits."""

import hashlib
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from whitebox_daemon.values.host import Host, limits_of
from whitebox_daemon.values.resources import Amounts
from whitebox_daemon.values.setting import ABOVE_ZERO, AT_LEAST_ONE, NOT_NEGATIVE, Option, Rule

Loader = Literal["pandas", "surprise"]


@dataclass(frozen=True)
class TrialLimits:
    budget_seconds: Annotated[float | None, Option("the most wall time to spend on trials")] = None
    """None lets it follow the retrain's predicted length."""
    memory_cap_bytes: Annotated[int | None, Option("the most memory that a trial may use")] = None
    """None is the least of the workload's quota and half of the available memory."""
    seed: Annotated[int, Option("the random seed of the samples"), NOT_NEGATIVE] = 0
    upper_share: Annotated[
        float,
        Option("for the paper's models: the largest sample's share of the users and items"),
        Rule(lambda share: 0 < share <= 1, "must be above 0 and at most 1"),
    ] = 0.4
    accuracy_threshold: Annotated[
        float,
        Option("for the paper's models: repeat a sample until its mean time is known this well"),
        ABOVE_ZERO,
    ] = 0.1


@dataclass(frozen=True)
class Script:
    """The user's own training command. It finds its table, or takes the path as `{ratings}`."""

    command: tuple[str, ...]
    sandbox: bool = True
    output_folders: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Schedule:
    cron: str
    time_zone: str | None = None
    """An IANA name; None is the machine's own zone."""


@dataclass(frozen=True)
class RetrainDue:
    new_share: Annotated[float | None, ABOVE_ZERO] = None
    age_seconds: float | None = None


@dataclass(frozen=True)
class Tariff:
    watts: Annotated[float, Option("the power that the retrain draws"), ABOVE_ZERO]
    price_per_kwh: Annotated[
        float | None, Option("the price of electricity; needs --watts"), NOT_NEGATIVE
    ] = None


@dataclass(frozen=True)
class Workload:
    """Has an `algorithm`, a `script`, or neither if it is known only by its recorded runs."""

    name: str
    table: str
    algorithm: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    script: Script | None = None
    loader: Annotated[Loader, Option("how the retrain reads the table")] = "pandas"
    fits: Annotated[
        int, Option("how many times one retrain fits, as in a parameter search"), AT_LEAST_ONE
    ] = 1
    python: Annotated[str | None, Option("the retrain's Python interpreter", "PATH")] = None
    env: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    quota: Amounts = field(default_factory=dict)
    host: Host | None = None
    """None sets no limit. The config and the commands always give one."""
    model: str = "default"
    """Chooses among the methods that take this kind of workload."""
    trials: TrialLimits = TrialLimits()
    schedule: Schedule | None = None
    horizon_seconds: Annotated[float, NOT_NEGATIVE] = 14 * 86400
    retrain_due: RetrainDue = RetrainDue()
    predict_rmse: Annotated[bool, Option("also predict the model's RMSE", flag="--rmse")] = False
    tariff: Tariff | None = None

    @property
    def interpreter(self) -> str:
        return self.python or sys.executable

    @property
    def limits(self) -> Amounts:
        """The quota, with no more memory than the host has."""
        return limits_of(self.quota, self.host)

    @property
    def definition(self) -> str:
        """A digest of the settings that decide what a retrain costs."""
        command = self.script.command if self.script else None
        parts = [self.algorithm, self.params, command, self.loader, self.fits, self.python]
        text = json.dumps([*parts, self.env, self.folder], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
