"""Whether a monitor can hear or see. Health is about the monitor; the alarm is about the machine."""

from typing import Literal

from edge_app.events import Event

DEAF_AFTER_S = 1.0
_RENAME_AFTER_S = 10.0  # a failure's cause is kept up to date, but two that alternate make no flood
_REMEDIES = {
    "no_samples": "The sensor sends nothing. Check its cable and power.",
    "silence": "The sensor sends only silence. Check that it is connected and not muted.",
    "overruns": "The input keeps breaking up. Check the load on the board and the USB cable.",
    "blank": "The picture shows nothing. Check the lamps and clean the lens.",
    "frozen": "The camera repeats one picture. Restart it.",
    "frame_shape": "The frames are not the shape of frame_px. Measure the roi and the scale again.",
    "device_lost": "The sensor cannot be opened or read.",
    "unusable": "The source does not suit this monitor. Mend it and start the device again.",
}


class Health:
    """`ok` has to be earned by decisions: whatever stops them, for whatever reason, ends in `failure`."""

    def __init__(self, starts_within_s: float = DEAF_AFTER_S) -> None:
        self._starts_within_s = starts_within_s
        self.status: Literal["check", "ok", "failure"] = "check"
        self.cause: str | None = "starting"
        self._decided_at_s: float | None = None
        self._steady_since_s: float | None = None
        self._suspect = "no_samples"
        self._failed_at_s = 0.0

    def decided(self, at_s: float, now_s: float) -> list[Event]:
        self._decided_at_s, self._suspect = now_s, "no_samples"
        if self.status == "check":
            self.status, self.cause = "ok", None
        if self.status == "ok":
            return []
        # A loose contact gives a decision now and then; that is one failure, not many.
        if self._steady_since_s is None:
            self._steady_since_s = now_s
        if now_s - self._steady_since_s < DEAF_AFTER_S:
            return []
        self.status, self.cause = "ok", None
        return [Event("health", at_s, "The monitor is working again.", status="ok", cause="recovered")]

    def interrupted(self, cause: str) -> None:
        """Note why decisions have stopped, in case they stay away."""
        self._suspect, self._steady_since_s = cause, None

    def tick(self, at_s: float, now_s: float) -> list[Event]:
        if self._decided_at_s is None:
            self._decided_at_s = now_s
        is_connecting = self.status == "check" and self._suspect in ("no_samples", "overruns")
        if now_s - self._decided_at_s < (self._starts_within_s if is_connecting else DEAF_AFTER_S):
            return []
        self._steady_since_s = None
        if self.status == "failure" and now_s - self._failed_at_s < _RENAME_AFTER_S:
            return []
        self._failed_at_s = now_s
        return self.fail(self._suspect, at_s)

    def fail(self, cause: str, at_s: float, detail: str = "") -> list[Event]:
        self.interrupted(cause)
        if (self.status, self.cause) == ("failure", cause):
            return []
        self.status, self.cause = "failure", cause
        message = f"The machine is not being monitored. {_REMEDIES[cause]} {detail}".strip()
        return [Event("health", at_s, message, status="failure", cause=cause)]
