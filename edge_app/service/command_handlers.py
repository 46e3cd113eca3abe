"""The commands that the service carries out itself, since they are about what it keeps on disk."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING

from edge_app.config.device import DeviceConfig
from edge_app.core.events import Event, Payload
from edge_app.ipc.commands import Command, refusal
from edge_app.service import marks
from edge_app.service.live_feed import LiveFeed
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.service.updates.model_manager import ModelManager
from edge_app.system.clock import Clock
from hw.errors import InputError

if TYPE_CHECKING:
    from edge_app.recording.remote_recording import RemoteRecording

COMMANDS = ("mark", "marks", "record")
_MARKS_PER_REPLY = 16  # so that a reply holds up no event on a slow link
log = logging.getLogger(__name__)


class CommandHandlers:
    """Any thread may ask. The work is done on the service's."""

    def __init__(
        self,
        config: DeviceConfig,
        managers: Mapping[str, ModelManager],
        live_feed: LiveFeed,
        pass_on: Callable[[Payload], None],
    ) -> None:
        self._config, self._managers, self._live_feed = config, managers, live_feed
        self._pass_on = pass_on
        self.archive, self.history = Archive(config), History(config.state_dir)
        self._waiting: SimpleQueue[tuple[Command, Future[Payload]]] = SimpleQueue()
        self._take: RemoteRecording | None = None

    def ask(self, command: Command) -> Future[Payload]:
        """For the reply."""
        reply: Future[Payload] = Future()
        self._waiting.put((command, reply))
        return reply

    def work(self, now_s: float) -> None:
        while not self._waiting.empty():
            command, reply = self._waiting.get()
            try:
                reply.set_result({"id": command.id, "ok": True, **self._carry_out(command, now_s)})
            except InputError as error:
                reply.set_result(refusal(command.id, str(error)))
            except Exception as error:  # one command must not end the service
                log.error("A %s command failed: %r", command.command, error)
                reply.set_result(refusal(command.id, f"the device could not carry it out ({error!r:.200})"))
        if self._take:
            self._tend(self._take, now_s)

    def _tend(self, take: "RemoteRecording", now_s: float) -> None:
        try:
            if not take.is_over(self._live_feed.listen(take.id, take.monitor), now_s):
                return
            is_kept, remarks = self.archive.keep(take.monitor, take.id, {".zip": take.packed()}), take.remarks
        except InputError as error:
            is_kept, remarks = False, str(error)
        self._take, details = None, {"evidence": take.id if is_kept else None, "seconds": round(take.seconds, 2)}
        self._tell(take.monitor, Event("recorded", 0.0, f"The recording has ended. {remarks}".strip(), details=details))

    def _carry_out(self, command: Command, now_s: float) -> Payload:
        names = [monitor.name for monitor in self._config.match_monitors(command.monitor)]
        if command.command == "marks":
            return self._list_marked(command, names)
        if command.command == "mark":
            return self._mark(command, names)
        return self._record(command, now_s)

    def _list_marked(self, command: Command, names: list[str]) -> Payload:
        marked = self.archive.ids_with(marks.SUFFIX, names)
        if "offset" not in command.model_fields_set:
            return {"marked": marked}
        end = command.offset + _MARKS_PER_REPLY
        return {"marked": sorted(marked)[command.offset : end], "more": end < len(marked)}

    def _mark(self, command: Command, names: list[str]) -> Payload:
        manifests = {name: self._managers[name].manifest for name in names if self._managers[name].has_model}
        mark = marks.mark_alarm(command, self.history.events(), manifests)
        alarm, evidence = mark.alarm, mark.alarm.get("evidence")
        if is_kept := bool(evidence) and self.archive.renew(str(evidence)):
            files = {f".{alarm['id']}{marks.SUFFIX}": mark.model_dump_json().encode()}
            is_kept = self.archive.keep(alarm["monitor"], str(evidence), files)
        file_names = [name for name in self.archive.paths_by_name() if is_kept and name.startswith(f"{evidence}.")]
        obstacle = marks.why_nothing_is_learnt(mark, file_names)
        warning = {"warning": f"This mark teaches nothing: {obstacle}."} if obstacle else {}
        ids = {"event": alarm["id"], "alarm_id": mark.alarm_id}
        details = {"by": command.by, **ids, "verdict": mark.verdict}
        message = " ".join(
            [f"{command.by} says that the alarm '{alarm['label']}' was {mark.verdict}.", *warning.values()]
        )
        self._tell(alarm["monitor"], Event("mark", alarm["at_s"], message, mark.label, details=details))
        return {**ids, "evidence": evidence if is_kept else None, **warning}

    def _record(self, command: Command, now_s: float) -> Payload:
        if not (self._config.mqtt and self._config.mqtt.allow_recording):
            raise InputError("this site does not allow it; set allow_recording = true under [mqtt]")
        if self._take:
            raise InputError("a recording is under way already")
        from edge_app.recording.remote_recording import (
            RemoteRecording,  # it brings OpenCV, which most devices never need
        )

        monitor = self._config.one_monitor(command.monitor)
        label, seconds = command.label or "", command.seconds or 0.0
        self._take = take = RemoteRecording(monitor, self._managers[monitor.name].manifest, label, seconds, now_s)
        details = {"by": command.by, "seconds": seconds}
        self._tell(monitor.name, Event("record", 0.0, f"Recording, as {command.by} asked.", label, details=details))
        return {"evidence": take.id}

    def _tell(self, monitor: str, event: Event) -> None:
        model = self._managers[monitor].model_version
        self._pass_on(event.stamp(self._config.device, monitor, model, Clock().now()))
