"""Whether a monitor can hear or see, after NAMUR NE 107. The alarm is about the machine, and health is not."""

from collections import deque
from collections.abc import Collection

from edge_app.core.events import Event
from edge_app.core.payloads import HealthStatus

WORST_FIRST: tuple[HealthStatus, ...] = ("failure", "check", "out_of_spec", "maintenance", "ok")

DEAF_AFTER_S = 1.0
_RENAME_AFTER_S = 10.0  # a failure's cause is kept up to date, but two that alternate make no flood
_REMEDIES = {
    "starting": "There has been no decision yet. Look again in a few seconds.",
    "stalled": "The real-time process has stopped answering. Restart the device.",
    "no_samples": "The sensor sends nothing. Check its cable and power.",
    "silence": "The sensor sends only silence. Check that it is connected and not muted.",
    "stuck": "The sensor repeats one value. Check its cable, and switch it off and on.",
    "hiss": "The input is only hiss. Check that the microphone is connected and has power.",
    "looped": "The sound card repeats one buffer. Unplug it and plug it in again, or restart the device.",
    "hum": "The input is only mains hum. Check the microphone's cable and its shield.",
    "no_machine": "The machine should be at work, but its sound is gone. Check the sensor, or use standby.",
    "masked": "Louder sound covers the fault, so the alarm stands. Go and listen, and reset the alarm if it is over.",
    "faint": "The sound has become far fainter. Check the sensor. If all is well, reset, and learn any baseline again.",
    "muffled": "The sound has become dull. Check that the sensor is not covered or clogged. If not, learn this too.",
    "moved": "The same machine sounds louder or different. Check the sensor's place and gain, or learn again.",
    "learning": "The monitor is learning what is normal, and does not monitor yet.",
    "damaged_baseline": "The stored baseline is damaged, so unusual sound is not noticed. Restore it, or learn again.",
    "not_at_rest": "The machine is at work in standby. End the standby, or check the running pin's wire.",
    "no_model": "The monitor has no model that it can run. Flash one, or have a microphone learn its baseline.",
    "overruns": "The input keeps breaking up. Check the load on the board and the USB cable.",
    "black": "The picture is black. Check the lamps.",
    "washed_out": "The picture is washed out. Check the exposure, and that no light shines into the lens.",
    "covered": "The picture has no detail. Uncover, clean or focus the lens.",
    "frozen": "The camera repeats one picture. Restart it.",
    "frame_shape": "The frames are not the shape of frame_px. Measure the roi and the scale again.",
    "device_lost": "The sensor cannot be opened or read.",
    "unusable": "The source does not suit this monitor. Mend it and start the device again.",
    "clipping": "The sound is too loud for the input. Lower the gain, or move the microphone away.",
    "unfamiliar": "The input is unlike the model's training. Check the sensor's place, or train on such input too.",
    "missed_deadlines": "Decisions come late. Check the board's load and temperature.",
    "name_clash": "Another device has the same name, so their alarms and commands mix. Rename one in device.toml.",
    "broker_refusal": "The broker refuses messages or commands. Events are kept. Mend its rules; the log says which.",
    "disk_full": "The disk is full or cannot be written, so evidence and events may be lost. Free some space.",
    "crashed": "An error stopped this monitor, which keeps starting afresh. See the log, or roll its model back.",
    "damaged_keys": "A key or a key rotation is damaged, so flashes are refused. `edgewarden doctor` tells what to do.",
    "service_stalled": "Pins work, but events are neither stored nor sent. Restart the device.",
    "service_fault": "The console, MQTT or the storing of evidence is not working. See the log.",
    "evidence_fault": "This monitor's evidence or live view cannot be made. See the log.",
    "damaged_model": "The newest model cannot be loaded, so the one before it runs. Flash it again.",
}
CAUSES = tuple(_REMEDIES)
DEAFENING = (
    "looped",
    "hiss",
    "black",
    "washed_out",
    "covered",
)  # input problems that make the scores meaningless
# What may hold although decisions come, the worst first
_HEALTH_FLAGS: dict[str, HealthStatus] = {
    **dict.fromkeys((*DEAFENING, "no_machine", "not_at_rest", "no_model"), "failure"),
    "learning": "check",
    **dict.fromkeys(("clipping", "hum", "muffled", "moved", "masked", "faint", "unfamiliar"), "out_of_spec"),
    **dict.fromkeys(("overruns", "missed_deadlines"), "out_of_spec"),
    **dict.fromkeys(("service_stalled", "damaged_keys", "disk_full", "damaged_model"), "maintenance"),
    "damaged_baseline": "maintenance",
    **dict.fromkeys(("service_fault", "evidence_fault"), "maintenance"),
    **dict.fromkeys(("name_clash", "broker_refusal"), "maintenance"),
}
_OPENINGS = {"failure": "The machine is not being monitored. ", "out_of_spec": "The monitor may be wrong. "}


def remedy_for(cause: str) -> str:
    return _REMEDIES[cause]


class Health:
    """`ok` has to be earned by decisions: whatever stops them, for whatever reason, ends in `failure`."""

    def __init__(self, starts_within_s: float = DEAF_AFTER_S) -> None:
        self._starts_within_s = starts_within_s
        self.status: HealthStatus = "check"
        self.cause: str | None = "starting"
        self._stoppage: str | None = "starting"  # why no decisions come
        self._health_flags: set[str] = set()
        self._input_problem = ""
        self._decided_at_s: float | None = None
        self._steady_since_s: float | None = None
        self._likely_cause = "no_samples"
        self._failed_at_s = 0.0

    @property
    def is_working(self) -> bool:
        return self.status not in ("failure", "check")

    def decided(self, at_s: float, now_s: float) -> list[Event]:
        """A window has been judged."""
        self._decided_at_s = now_s
        self._likely_cause = "no_samples"
        if self._stoppage is None:
            return []
        # A loose contact gives a decision now and then; that is one failure, not many.
        if self._steady_since_s is None:
            self._steady_since_s = now_s
        if self._stoppage == "starting" or now_s - self._steady_since_s >= DEAF_AFTER_S:
            self._stoppage = None
        return self._changes(at_s)

    def interrupted(self, cause: str) -> None:
        """Note why decisions have stopped, in case they stay away."""
        self._likely_cause = cause
        self._steady_since_s = None

    def allow_pause(self, seconds: float) -> None:
        """Let the next decision, and only that one, come this much later."""
        if self._decided_at_s is not None:
            self._decided_at_s += seconds

    def tick(self, at_s: float, now_s: float) -> list[Event]:
        if self._decided_at_s is None:
            self._decided_at_s = now_s
        is_connecting = self._stoppage == "starting" and self._likely_cause in ("no_samples", "overruns")
        if now_s - self._decided_at_s < (self._starts_within_s if is_connecting else DEAF_AFTER_S):
            return []
        self._steady_since_s = None
        if self._stoppage not in (None, "starting") and now_s - self._failed_at_s < _RENAME_AFTER_S:
            return []
        self._failed_at_s = now_s
        return self.fail(self._likely_cause, at_s)

    def fail(self, cause: str, at_s: float, detail: str = "") -> list[Event]:
        self.interrupted(cause)
        self._stoppage = cause
        return self._changes(at_s, detail)

    def note(self, cause: str, holds: bool, at_s: float) -> list[Event]:
        """A trouble that stops no decisions has begun or ended."""
        if holds == (cause in self._health_flags):
            return []
        self._health_flags ^= {cause}
        return self._changes(at_s)

    def note_one_of(self, causes: Collection[str], cause: str, at_s: float) -> list[Event]:
        """Of these troubles, only this one holds now, or none."""
        flags = self._health_flags.difference(causes).union({cause} if cause else ())
        if flags == self._health_flags:
            return []
        self._health_flags = flags
        return self._changes(at_s)

    def note_input_problem(self, cause: str, at_s: float) -> list[Event]:
        """The one reason, or none, for which the model that runs now distrusts its input."""
        if cause == self._input_problem:
            return []
        self._input_problem = cause
        return self._changes(at_s)

    def expect_model(self, starts_within_s: float, now_s: float) -> None:
        """A monitor that had none starts only now."""
        self._health_flags -= {"no_model", "learning"}
        self._input_problem = ""
        self._starts_within_s = starts_within_s
        self._decided_at_s = now_s
        self._stoppage = "starting"
        self._likely_cause = "no_samples"

    def _changes(self, at_s: float, detail: str = "") -> list[Event]:
        before = self.status, self.cause
        if self._stoppage:
            self.cause = self._stoppage
            self.status = "check" if self._stoppage == "starting" else "failure"
        else:
            holding = (cause for cause in _HEALTH_FLAGS if cause in self._health_flags or cause == self._input_problem)
            self.cause = next(holding, None)
            self.status = _HEALTH_FLAGS[self.cause] if self.cause else "ok"
        if (self.status, self.cause) == before or (before[1], self.status) == ("starting", "ok"):
            return []
        if self.cause is None:
            message = "The monitor is now working." if before[1] == "learning" else "The monitor is working again."
            return [Event("health", at_s, message, status="ok", cause="recovered")]
        message = f"{_OPENINGS.get(self.status, '')}{_REMEDIES[self.cause]} {detail}".strip()
        return [Event("health", at_s, message, status=self.status, cause=self.cause)]


class Recurrence:
    """Holds from the moment that something has happened often enough, until it has stayed away for a while."""

    def __init__(self, times: int, within_s: float, over_after_s: float) -> None:
        self._times_s: deque[float] = deque(maxlen=times)
        self._within_s = within_s
        self._over_after_s = over_after_s
        self._until_s = -1.0

    def happened(self, now_s: float) -> None:
        self._times_s.append(now_s)
        if len(self._times_s) == self._times_s.maxlen and now_s - self._times_s[0] <= self._within_s:
            self._until_s = now_s + self._over_after_s

    def holds(self, now_s: float) -> bool:
        return now_s < self._until_s
