"""The commands that the service carries out itself, since they are about what it keeps on disk."""

import logging
from collections.abc import Callable, Mapping

from edge_app.config.device import DeviceConfig
from edge_app.core.commands import Command
from edge_app.core.events import Event
from edge_app.core.payloads import EventPayload, JsonObject, Reply, ReplyFields
from edge_app.ipc.commands import BaselineCommand, ListMarks, MarkAlarm, StartRecording, acceptance, refusal
from edge_app.recording.remote_recording import RemoteRecording
from edge_app.service import marks
from edge_app.service.baselines import Baselines
from edge_app.service.live_feed import LiveFeed
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.service.updates.model_manager import ModelManager
from firmware.manifest import Manifest
from hw.errors import InputError

_MARKS_PER_REPLY = 16  # so that a reply holds up no event on a slow link
log = logging.getLogger(__name__)


class CommandHandlers:
    """Marks alarms, changes baselines and records input. It is for the archive's thread alone."""

    def __init__(
        self,
        config: DeviceConfig,
        managers: Mapping[str, ModelManager],
        live_feed: LiveFeed,
        archive: Archive,
        history: History,
        baselines: Baselines,
        add_event: Callable[[EventPayload], None],
    ) -> None:
        self._config = config
        self._managers = managers
        self._live_feed = live_feed
        self._archive = archive
        self._history = history
        self._baselines = baselines
        self._add_event = add_event
        self._recording: RemoteRecording | None = None

    def carry_out(self, command: Command, now_s: float) -> Reply:
        try:
            return acceptance(command.id, self._apply(command, now_s))
        except InputError as error:
            return refusal(command.id, str(error))
        except Exception as error:  # one command must not end the service
            log.error("A %s command failed: %r", command.command, error)
            return refusal(command.id, f"the device could not carry it out ({error!r:.200})")

    def tend_recording(self, now_s: float) -> None:
        """Give the recording under way its new input, and save it once it is over."""
        recording = self._recording
        if recording is None:
            return
        try:
            if not recording.is_over(self._live_feed.listen(recording.id, recording.monitor), now_s):
                return
            is_kept = self._archive.keep(recording.monitor, recording.id, {".zip": recording.packed()})
            remarks = recording.remarks
        except InputError as error:
            is_kept = False
            remarks = str(error)
        self._recording = None
        details: JsonObject = {"evidence": recording.id if is_kept else None, "seconds": round(recording.seconds, 2)}
        message = f"The recording has ended. {remarks}".strip()
        self._tell(recording.monitor, Event("recorded", 0.0, message, details=details))

    def _apply(self, command: Command, now_s: float) -> ReplyFields:
        names = [monitor.name for monitor in self._config.match_monitors(command.monitor)]
        match command:
            case BaselineCommand():
                return self._baselines.carry_out(command)
            case ListMarks():
                return self._list_marks(command, names)
            case MarkAlarm():
                return self._mark(command, names)
            case StartRecording():
                return self._start_recording(command, now_s)
        raise InputError(f"the command '{command.command}' is taken only over MQTT")

    def _list_marks(self, command: ListMarks, names: list[str]) -> ReplyFields:
        marked = self._archive.ids_with(marks.SUFFIX, names)
        if command.offset is None:
            return {"marked": marked}
        end = command.offset + _MARKS_PER_REPLY
        return {"marked": sorted(marked)[command.offset : end], "more": end < len(marked)}

    def _mark(self, command: MarkAlarm, names: list[str]) -> ReplyFields:
        manifests = {name: self._manifest_of(name) for name in names}
        mark = marks.mark_alarm(command, self._history.events(), manifests)
        alarm = mark.alarm
        evidence_id = self._store_beside_evidence(mark)
        file_names = [name for name in self._archive.paths_by_name() if name.startswith(f"{evidence_id}.")]
        reply: ReplyFields = {"event": alarm["id"], "alarm_id": mark.alarm_id or alarm["id"], "evidence": evidence_id}
        message = f"{command.by} says that the alarm '{alarm['label']}' was {mark.verdict}."
        if warning := marks.warning_for(mark, file_names):
            reply["warning"] = warning
            message += f" {warning}"
        details = {"by": command.by, "event": reply["event"], "alarm_id": reply["alarm_id"], "verdict": mark.verdict}
        event = Event("mark", alarm["at_s"], message, mark.label, details=details, priority=alarm.get("priority"))
        self._tell(alarm["monitor"], event)
        return reply

    def _store_beside_evidence(self, mark: marks.Mark) -> str | None:
        """Returns the evidence's id, if there is any and the mark has been saved with it."""
        evidence_id: str | None = mark.alarm.get("evidence")
        if not (evidence_id and self._archive.renew(evidence_id)):
            return None
        files = {f".{mark.alarm['id']}{marks.SUFFIX}": mark.model_dump_json().encode()}
        return evidence_id if self._archive.keep(mark.alarm["monitor"], evidence_id, files) else None

    def _start_recording(self, command: StartRecording, now_s: float) -> ReplyFields:
        if not (self._config.mqtt and self._config.mqtt.allow_recording):
            raise InputError("this site does not allow it; set allow_recording = true under [mqtt]")
        if self._recording:
            raise InputError("a recording is under way already")
        monitor = self._config.one_monitor(command.monitor)
        manifest = self._manifest_of(monitor.name)
        self._recording = RemoteRecording(monitor, manifest, command.label, command.seconds, now_s)
        details: JsonObject = {"by": command.by, "seconds": command.seconds}
        message = f"Recording, as {command.by} asked."
        self._tell(monitor.name, Event("record", 0.0, message, command.label, details=details))
        return {"evidence": self._recording.id}

    def _manifest_of(self, monitor: str) -> Manifest | None:
        manager = self._managers[monitor]
        return manager.manifest if manager.has_model else None

    def _tell(self, monitor: str, event: Event) -> None:
        self._add_event(self._managers[monitor].stamp(event))
