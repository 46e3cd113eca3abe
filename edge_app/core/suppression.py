"""Holds new alarms back while something loud and harmless goes on, up to a limit."""

import math

from edge_app.core.events import Event

LISTEN_BETWEEN_S = 30.0


class Suppression:
    """A pin and commands may each ask for it. Requests with less than LISTEN_BETWEEN_S of listening between
    them share one limit, so neither a stuck contact nor a looping script can keep a monitor deaf.
    """

    def __init__(self, limit_s: float) -> None:
        self.limit_s = limit_s
        self.is_active = False
        self._is_pin_high = False
        self._until_s = {"pin": -math.inf, "command": -math.inf}
        self._asker = ""
        self._limit_at_s = self._ended_at_s = -math.inf

    def note_pin(self, is_high: bool, now_s: float) -> None:
        """Only a rise asks: a contact that stays closed must open before it counts again."""
        if is_high and not self._is_pin_high:
            self._ask("pin", math.inf, "the suppress pin", now_s)
        elif not is_high:
            self._until_s["pin"] = -math.inf
        self._is_pin_high = is_high

    def command(self, seconds: float, by: str, now_s: float) -> float:
        """Returns the seconds granted. 0 seconds ends what an earlier command began."""
        return max(0.0, self._ask("command", seconds, by, now_s) - now_s)

    def tick(self, at_s: float, now_s: float) -> list[Event]:
        left_s = max(self._until_s.values()) - now_s
        if (left_s > 0) == self.is_active:
            return []
        self.is_active = left_s > 0
        if self.is_active:
            message = f"New alarms are suppressed for at most {left_s:.0f} s, as {self._asker} asked."
            return [Event("suppress", at_s, message, details={"seconds": round(left_s, 1), "by": self._asker})]
        self._ended_at_s = now_s
        if now_s < self._limit_at_s:
            return [Event("resume", at_s, "Alarms are no longer suppressed.", cause="ended")]
        message = f"Alarms are on again, at the limit of {self.limit_s:g} s. Check what asked to suppress them."
        return [Event("resume", at_s, message, cause="limit")]

    def _ask(self, way: str, seconds: float, asker: str, now_s: float) -> float:
        if not self.is_active and now_s - self._ended_at_s >= LISTEN_BETWEEN_S:
            self._limit_at_s = now_s + self.limit_s
        self._until_s[way] = min(now_s + seconds, self._limit_at_s)
        if seconds:
            self._asker = asker
        return self._until_s[way]
