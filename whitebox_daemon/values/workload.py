"""What is retrained, and under which limits."""

import hashlib
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from whitebox_daemon.values.resources import Amounts

Loader = Literal["pandas", "surprise"]


@dataclass(frozen=True)
class TrialLimits:
    budget_seconds: float | None = None
    """Wall time for one round of trials. None lets it follow the retrain's predicted length."""
    memory_cap_bytes: int | None = None
    """None is the least of the workload's quota and half of the available memory."""
    seed: int = 0
    upper_share: float = 0.4
    """For the paper's models: the largest sample's share of the users and of the items."""
    accuracy_threshold: float = 0.1
    """For the paper's models: a sample is trained again until its mean time is known this well."""


@dataclass(frozen=True)
class Script:
    """The user's own training command. `{ratings}` in it stands for the sample's path."""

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
    new_share: float | None = None
    age_seconds: float | None = None


@dataclass(frozen=True)
class Tariff:
    watts: float
    """Drawn while the retrain runs."""
    price_per_kwh: float | None = None


@dataclass(frozen=True)
class Workload:
    """Has either an `algorithm` or a `script`."""

    name: str
    table: str
    algorithm: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    script: Script | None = None
    loader: Loader = "pandas"
    fits: int = 1
    """How many times one retrain fits, as in a parameter search."""
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    quota: Amounts = field(default_factory=dict)
    model: str = "default"
    """Chooses among the methods that take this kind of workload."""
    trials: TrialLimits = TrialLimits()
    schedule: Schedule | None = None
    horizon_seconds: float = 14 * 86400
    retrain_due: RetrainDue = RetrainDue()
    predict_rmse: bool = False
    tariff: Tariff | None = None

    @property
    def interpreter(self) -> str:
        return self.python or sys.executable

    @property
    def definition(self) -> str:
        """A digest of the settings that decide what a retrain costs."""
        command = self.script.command if self.script else None
        parts = [self.algorithm, self.params, command, self.loader, self.fits, self.python]
        text = json.dumps([*parts, self.env, self.folder], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
