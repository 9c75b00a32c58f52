"""Exponential backoff between retries."""

from dataclasses import dataclass


@dataclass
class Backoff:
    first_seconds: float
    longest_seconds: float
    factor: float = 2.0
    _failed_at: float = 0.0
    _delay: float = 0.0

    def failed(self, now: float) -> None:
        self._failed_at = now
        self._delay = min(self.longest_seconds, self._delay * self.factor or self.first_seconds)

    def reset(self) -> None:
        self._delay = 0.0

    def holds(self, now: float) -> bool:
        """A clock that goes back ends the wait, rather than making it longer."""
        return 0 <= now - self._failed_at < self._delay
