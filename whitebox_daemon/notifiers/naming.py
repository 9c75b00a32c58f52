"""Names, severities and headlines of alerts, as the Prometheus rules have them."""

from dataclasses import dataclass

from whitebox_daemon.values.status import Alert


@dataclass(frozen=True)
class Rule:
    name: str
    kind: str
    severity: str
    headline: str


OVER = Rule("WhiteboxOverQuota", "quota", "critical", "will break its quota")
AT_RISK = Rule("WhiteboxAtRisk", "quota", "warning", "may break its quota")
BREACH_AHEAD = Rule("WhiteboxBreachAhead", "breach_ahead", "warning", "is outgrowing its quota")
RULES = (OVER, AT_RISK, BREACH_AHEAD)


def firing_rule(alert: Alert) -> Rule | None:
    if not alert.firing:
        return None
    if alert.kind == "breach_ahead":
        return BREACH_AHEAD
    return OVER if alert.verdict == "over" else AT_RISK
