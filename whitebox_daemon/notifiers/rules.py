"""Names, severities and headlines of alerts, as the Prometheus rules have them."""

from dataclasses import dataclass

from whitebox_daemon.values.status import Alert, AlertKind


@dataclass(frozen=True)
class Rule:
    name: str
    kind: AlertKind
    severity: str
    headline: str
    subject: str = "{}"

    def summary(self, workload: str) -> str:
        return f"{self.subject.format(workload)} {self.headline}"


OVER = Rule("WhiteboxOverQuota", "quota", "critical", "will break its quota")
AT_RISK = Rule("WhiteboxAtRisk", "quota", "warning", "may break its quota")
BREACH_AHEAD = Rule("WhiteboxBreachAhead", "breach_ahead", "warning", "is outgrowing its quota")
UNKNOWN = Rule("WhiteboxForecastUnknown", "unknown", "warning", "is unknown", "The cost of {}")
RULES = (OVER, AT_RISK, BREACH_AHEAD, UNKNOWN)


def rules_of(kind: AlertKind) -> list[Rule]:
    """The most severe first."""
    return [rule for rule in RULES if rule.kind == kind]


def firing_rule(alert: Alert) -> Rule | None:
    if not alert.firing:
        return None
    return rules_of(alert.kind)[0 if alert.verdict == "over" else -1]
