"""Single values, read from their text. The config and the command line spell them alike."""

import math
import re

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import SECONDS, Unit
from whitebox_daemon.values.setting import ABOVE_ZERO, Rule

MAX_YEARS = 100
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
WHOLE = re.compile(r"[-+]?\d{1,30}(_\d{3}){0,9}", re.ASCII)
DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def parse_truth(text: str) -> bool:
    if text.lower() not in TRUTH:
        raise WhiteboxError(f"{text!r} is neither true nor false")
    return TRUTH[text.lower()]


def parse_whole(text: str) -> int:
    if not WHOLE.fullmatch(text):
        raise WhiteboxError(f"{text!r} is not a whole number")
    return int(text)


def parse_number(text: str) -> float:
    digits = text.removesuffix("%").rstrip()
    if not DECIMAL.fullmatch(digits) or not math.isfinite(float(digits)):
        raise WhiteboxError(f"{text!r} is not a number; write it like 130, 0.25 or 25%")
    return float(digits) / (100 if text.endswith("%") else 1)


def parse_amount(unit: Unit, text: str, rule: Rule = ABOVE_ZERO) -> float:
    amount = rule.check(unit.parse(text))
    if unit is SECONDS and amount > MAX_YEARS * 365 * 86400:
        raise WhiteboxError(f"is over the limit of {MAX_YEARS} years")
    return amount
