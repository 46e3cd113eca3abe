"""Makes, changes and stores the monitors' baselines, and sends each change to the real-time process."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress

from edge_app.config.device import DeviceConfig
from edge_app.core.baseline import fitting
from edge_app.core.baseline.observer import Observations
from edge_app.core.baseline.record import SUFFIX, Addition, Baseline, parse_baseline
from edge_app.core.events import Event
from edge_app.core.payloads import BaselineReport, EventPayload, Json, LearningOutcome, ReplyFields
from edge_app.ipc import commands
from edge_app.ipc.messages import BaselineUpdate, HealthFlag, LearningReport, Request, StretchReport
from edge_app.service.state_cache import StateCache
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.service.storage.stored_baselines import KEPT_STRETCHES, StoredBaseline
from edge_app.system.clock import timestamp
from firmware.errors import FirmwareError
from firmware.manifest import UNUSUAL
from hw.errors import InputError

_LISTED_ADDITIONS = 10
_SELF = "the monitor"


class Baselines:
    """Once a monitor has a baseline, only a person changes it. All but `current` is for the archive's thread."""

    def __init__(
        self,
        config: DeviceConfig,
        state_cache: StateCache,
        archive: Archive,
        history: History,
        send: Callable[[Request], object],
        tell: Callable[[str, Event], None],
    ) -> None:
        """`send` reaches the real-time process, and `tell` raises an event about a monitor."""
        self._config = config
        self._state_cache = state_cache
        self._archive = archive
        self._history = history
        self._send = send
        self._tell = tell
        self._stored = {each.name: StoredBaseline(config.state_dir, each.name) for each in config.monitor}
        self._loaded = {name: stored.load_and_mend() for name, stored in self._stored.items()}
        self.current = {name: loaded.baseline for name, loaded in self._loaded.items()}
        self._outcomes: dict[str, LearningOutcome] = {}
        self._stretches: dict[str, StretchReport] = {}  # the newest of each monitor

    def report_damage(self) -> None:
        """Once, at the start."""
        for name, (baseline, damaged_copies) in self._loaded.items():
            if not damaged_copies:
                continue
            message = "One copy of the baseline was damaged, and is replaced by the other."
            if baseline is None:
                message = "The stored baseline is damaged. Restore it, or learn again."
                self._send(HealthFlag(name, "damaged_baseline", True))
            self._tell(name, Event("loss", 0.0, message, cause="damaged", details={"lost": {"baselines": 1}}))

    # From the real-time process

    def take_learning(self, report: LearningReport) -> None:
        name = report.monitor
        if report.by is None:
            if report.observations and self.current[name] is None:
                self._learn_provisional(name, report.observations)
            return
        try:
            message = self._learn(report, report.by)
        except (InputError, FirmwareError, OSError) as error:
            kept = "The baseline stays as it was" if self.current[name] else "There is still no baseline"
            message = f"Nothing was learnt: {error}. {kept}."
            self._outcomes[name] = {"id": report.id, "ok": False, "message": message}
            self._send(BaselineUpdate(name, None))
            self._tell(name, Event("baseline", 0.0, message, cause="refused", details={"by": report.by}))
        else:
            self._outcomes[name] = {"id": report.id, "ok": True, "message": message}

    def take_stretch(self, report: StretchReport) -> None:
        self._stretches[report.monitor] = report
        if report.is_to_be_stored:
            with suppress(FirmwareError, OSError):  # health shows a disk that is full
                self._stored[report.monitor].save_stretch(report.alarm_id, report.observations)

    # Commands

    def carry_out(self, command: commands.BaselineCommand) -> ReplyFields:
        names = [monitor.name for monitor in self._config.match_monitors(command.monitor)]
        fields: ReplyFields = {}
        match command:
            case commands.ConfirmBaseline():
                fields["monitors"] = self._confirm(names, command.by)
            case commands.AddNormal():
                alarm = self._unusual_alarm(names, command.event)
                names = [alarm["monitor"]]
                self._add_stretch(alarm, command.by)
                fields = {"monitors": names, "event": alarm["id"]}
            case commands.UndoNormal():
                name, addition_id = self._undo(names, command.event, command.by)
                names = [name]
                fields = {"monitors": names, "event": addition_id}
            case commands.ExportBaseline():
                fields["evidence"] = self._export(self._config.one_monitor(command.monitor).name)
        return {**fields, "baselines": {name: self._report(name) for name in names}}

    def restore(self, name: str, content: bytes, file_name: str, by: str) -> None:
        baseline = parse_baseline(content, file_name)
        self._change(name, baseline, "restored", f"A baseline of {baseline.time[:10]} is restored, as {by} asked.", by)

    def _learn(self, report: LearningReport, by: str) -> str:
        if report.observations is None:
            raise InputError("; ".join(report.remarks))
        name = report.monitor
        old = self.current[name]
        time = timestamp()["time"]
        if old and report.adds:
            baseline = fitting.add(old, report.observations, Addition(id=report.id, by=by, time=time))
            outcome = f"Added {report.observations.heard_s:.0f} s of sound to the baseline"
        else:
            baseline = fitting.learn(report.observations, by, time)
            outcome = f"Learnt a baseline from {report.observations.heard_s:.0f} s of sound"
        message = " ".join((f"{outcome}, as {by} asked.", *report.remarks))
        self._change(name, baseline, "learnt", message, by)
        return message

    def _learn_provisional(self, name: str, observations: Observations) -> None:
        """If it fails, the monitor tries again with the next minutes."""
        with suppress(InputError, FirmwareError, OSError):
            baseline = fitting.learn(observations, _SELF, timestamp()["time"], is_confirmed=False)
            message = (
                "The monitor has learnt a provisional baseline. It gives trends and notices a changed sensor. "
                f"If the machine has been healthy, confirm it, and it will also raise '{UNUSUAL}'."
            )
            self._change(name, baseline, "provisional", message, _SELF)

    def _confirm(self, names: Sequence[str], by: str) -> list[str]:
        baselines = {name: baseline for name in names if (baseline := self.current[name])}
        if not baselines:
            raise InputError("there is no baseline to confirm yet; wait for one, or have the monitor learn")
        confirmed = [name for name, baseline in baselines.items() if not baseline.is_confirmed]
        for name in confirmed:
            message = f"The baseline is confirmed by {by}. Sound that is unlike it now raises '{UNUSUAL}'."
            self._change(name, baselines[name].changed(is_confirmed=True, by=by), "confirmed", message, by)
        return confirmed

    def _unusual_alarm(self, names: Sequence[str], event_id: str | None) -> EventPayload:
        alarms = [event for event in self._history.events() if event["kind"] == "alarm" and event["monitor"] in names]
        meant = [event for event in alarms if event["id"] == event_id] if event_id else self._meant_by_default(alarms)
        departures = [event for event in meant if "baseline" in event]
        if departures:
            return departures[-1]
        if not meant:
            raise InputError(f"the device remembers no such '{UNUSUAL}' alarm")
        advice = "mark it as wrong, or tune the monitor" + ("" if event_id else ". For an earlier alarm, give its id")
        raise InputError(f"the model raised that alarm, and not the baseline; {advice}")

    def _meant_by_default(self, alarms: Sequence[EventPayload]) -> list[EventPayload]:
        """Those that are active, or else the latest `unusual` one. An older one may have been a real fault."""
        states = self._state_cache.states.values()
        active_ids = {state["alarm_id"] for state in states if state["alarm"] == "active"}
        active = [event for event in alarms if "alarm_id" in event and event["alarm_id"] in active_ids]
        return active or [event for event in alarms if event.get("label") == UNUSUAL][-1:]

    def _add_stretch(self, alarm: EventPayload, by: str) -> None:
        name = alarm["monitor"]
        old = self._baseline_of(name)
        newest = self._stretches.get(name)
        is_newest = newest is not None and newest.alarm_id == alarm["id"]
        observations = newest.observations if newest and is_newest else self._stored[name].stretch(alarm["id"])
        if observations is None:
            raise InputError(
                f"the statistics of that alarm are not there; they are kept for the last {KEPT_STRETCHES}. "
                "Use `learn --add` while the machine sounds like that"
            )
        baseline = fitting.add(old, observations, Addition(id=alarm["id"], by=by, time=timestamp()["time"]))
        message = f"This is normal, says {by}, so its sound is added to the baseline."
        self._change(name, baseline, "added", message, by, alarm["id"])

    def _undo(self, names: Sequence[str], addition_id: str | None, by: str) -> tuple[str, str]:
        found = [
            (addition.time, index, name, addition.id)
            for name in names
            if (baseline := self.current[name])
            for index, addition in enumerate(baseline.additions)
            if addition_id in (None, addition.id)
        ]
        if not found:
            raise InputError("the baseline has no such addition that can be undone")
        *_, name, addition_id = max(found)
        baseline = fitting.undo(self._baseline_of(name), addition_id)
        self._change(
            name, baseline, "undone", f"An addition is taken out of the baseline, as {by} asked.", by, addition_id
        )
        return name, addition_id

    def _export(self, name: str) -> str:
        evidence_id = uuid.uuid4().hex
        if not self._archive.keep(name, evidence_id, {SUFFIX: self._baseline_of(name).to_bytes()}):
            raise InputError("the device cannot write the file; its disk may be full")
        return evidence_id

    def _baseline_of(self, name: str) -> Baseline:
        baseline = self.current[name]
        if baseline is None:
            raise InputError(f"monitor '{name}' has no baseline yet; have it learn one")
        return baseline

    def _change(self, name: str, baseline: Baseline, cause: str, message: str, by: str, event_id: str = "") -> None:
        """It is stored before it is used or told of. If it cannot be stored, nothing changes."""
        try:
            self._stored[name].save(baseline)
        except (FirmwareError, OSError) as error:
            raise InputError(f"the baseline cannot be stored ({error})") from error
        details: dict[str, Json] = {"by": by, "baseline": baseline.version}  # hashed here, and not in a step
        self.current[name] = baseline
        self._send(BaselineUpdate(name, baseline))
        self._send(HealthFlag(name, "damaged_baseline", False))
        if event_id:
            details["event"] = event_id
        self._tell(name, Event("baseline", 0.0, message, cause=cause, details=details))

    def _report(self, name: str) -> BaselineReport:
        report = describe_baseline(self.current[name])
        report["last_learning"] = self._outcomes.get(name)
        state = self._state_cache.states.get(name)
        if state and "learning_left_s" in state:
            report["learning_left_s"] = state["learning_left_s"]
        return report


def describe_baseline(baseline: Baseline | None) -> BaselineReport:
    if baseline is None:
        return {"status": "none", "last_learning": None}
    additions = baseline.additions[-_LISTED_ADDITIONS:]
    return {
        "status": baseline.status,
        "last_learning": None,
        "version": baseline.version,
        "by": baseline.by,
        "time": baseline.time,
        "heard_s": baseline.heard_s,
        "states": len(baseline.states),
        "top_hz": round(baseline.top_hz),
        "additions": [{"id": each.id, "by": each.by, "time": each.time} for each in additions],
    }
