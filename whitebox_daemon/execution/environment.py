"""The environment of anything that runs a workload's code: ours, without our secrets."""

import os
import re
from collections.abc import Iterable, Mapping

_SYSTEMD = re.compile(
    r"NOTIFY_SOCKET|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|MAINPID|FDSTORE|(LISTEN|WATCHDOG|SYSTEMD"
    r"|MEMORY_PRESSURE)_.*|(RUNTIME|STATE|CACHE|LOGS|CONFIGURATION|CREDENTIALS)_DIRECTORY"
)
# Whole words, so that TOKENIZERS_PARALLELISM, which changes a trainer's cost, stays.
_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSFILE|PASSPHRASE|SECRETS?|TOKEN|CREDENTIALS?|APIKEY|WEBHOOK)(_|$)"
    r"|_(KEY|PASS|PWD|DSN|AUTH)(_|$)|^PGSSLKEY$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|\b(password|token)=", re.IGNORECASE)

_withheld: set[str] = set()


def withhold(names: Iterable[str]) -> None:
    """Keep these variables, which a table's or notifier's settings name, from every later trial.

    Like the environment itself this holds for the whole process: a secret that a reloaded config
    no longer names is still a secret.
    """
    _withheld.update(names)


def trial_environment(workload_env: Mapping[str, str]) -> dict[str, str]:
    ours = {
        name: value
        for name, value in os.environ.items()
        if name not in _withheld
        and not (_SYSTEMD.fullmatch(name) or _SECRET_NAME.search(name))
        and not _SECRET_VALUE.search(value)
    }
    return {**ours, **workload_env, "WHITEBOX_TRIAL": "1"}
