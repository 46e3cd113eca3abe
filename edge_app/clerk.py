"""The commands that the service carries out itself, since they are about what it keeps on disk."""

import base64
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING

from edge_app import marks
from edge_app.archive import Archive
from edge_app.audience import Audience
from edge_app.clock import Clock
from edge_app.commands import Command, refusal
from edge_app.config import DeviceConfig
from edge_app.events import Event, Payload
from edge_app.history import History
from edge_app.updates.keeper import Keeper
from hw.errors import InputError

if TYPE_CHECKING:
    from edge_app.recording.take import Take

COMMANDS = ("evidence", "mark", "marks", "record")
EVIDENCE_PERIOD_S = 1.0


class Clerk:
    """Any thread may ask. The work is done on the service's."""

    def __init__(
        self,
        config: DeviceConfig,
        keepers: Mapping[str, Keeper],
        audience: Audience,
        pass_on: Callable[[Payload], None],
        send_evidence: Callable[[Payload], None],
    ) -> None:
        self._config, self._keepers, self._audience = config, keepers, audience
        self._pass_on, self._send_evidence = pass_on, send_evidence
        self.archive, self.history = Archive(config), History(config.state_dir)
        self._waiting: SimpleQueue[tuple[Command, Future[Payload]]] = SimpleQueue()
        self._evidence_sent_at_s = -math.inf
        self._take: Take | None = None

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
            except OSError as error:
                reply.set_result(refusal(command.id, f"the evidence cannot be read ({error.strerror})"))
        if self._take:
            self._tend(self._take, now_s)

    def _tend(self, take: "Take", now_s: float) -> None:
        try:
            if not take.is_over(self._audience.listen(take.id, take.monitor), now_s):
                return
            is_kept, remarks = self.archive.keep(take.monitor, take.id, {".zip": take.packed()}), take.remarks
        except InputError as error:
            is_kept, remarks = False, str(error)
        self._take, details = None, {"evidence": take.id if is_kept else None, "seconds": round(take.seconds, 2)}
        self._tell(take.monitor, Event("recorded", 0.0, f"The recording has ended. {remarks}".strip(), details=details))

    def _carry_out(self, command: Command, now_s: float) -> Payload:
        names = [monitor.name for monitor in self._config.match_monitors(command.monitor)]
        if command.command == "marks":
            return {"marked": self.archive.ids_with(marks.SUFFIX, names)}
        if command.command == "mark":
            return self._mark(command, names)
        if command.command == "record":
            return self._record(command, now_s)
        if now_s - self._evidence_sent_at_s < EVIDENCE_PERIOD_S:
            raise InputError("evidence is sent once a second at most; ask again")
        if not (files := self.archive.evidence_of(command.evidence or "")):
            raise InputError("the device has no such evidence; it may have expired")
        encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
        self._send_evidence({"id": command.id, "evidence": command.evidence, "files": encoded})
        self._evidence_sent_at_s = now_s
        return {"files": list(files)}

    def _mark(self, command: Command, names: list[str]) -> Payload:
        mark = marks.mark_alarm(command, self.history.events(), {name: self._keepers[name].manifest for name in names})
        alarm, evidence = mark.alarm, mark.alarm.get("evidence")
        if is_kept := bool(evidence) and self.archive.renew(str(evidence)):
            files = {f".{alarm['id']}{marks.SUFFIX}": mark.model_dump_json().encode()}
            is_kept = self.archive.keep(alarm["monitor"], str(evidence), files)
        details = {"by": command.by, "event": alarm["id"], "verdict": mark.verdict}
        message = f"{command.by} says that the alarm '{alarm['label']}' was {mark.verdict}."
        self._tell(alarm["monitor"], Event("mark", alarm["at_s"], message, mark.label, details=details))
        return {"event": alarm["id"], "evidence": evidence if is_kept else None}

    def _record(self, command: Command, now_s: float) -> Payload:
        if not (self._config.mqtt and self._config.mqtt.allow_recording):
            raise InputError("this site does not allow it; set allow_recording = true under [mqtt]")
        if self._take:
            raise InputError("a recording is under way already")
        from edge_app.recording.take import Take  # it brings OpenCV, which most devices never need

        monitor = self._config.one_monitor(command.monitor)
        label, seconds = command.label or "", command.seconds or 0.0
        self._take = take = Take(monitor, self._keepers[monitor.name].manifest, label, seconds, now_s)
        details = {"by": command.by, "seconds": seconds}
        self._tell(monitor.name, Event("record", 0.0, f"Recording, as {command.by} asked.", label, details=details))
        return {"evidence": take.id}

    def _tell(self, monitor: str, event: Event) -> None:
        model = self._keepers[monitor].manifest.model_version
        self._pass_on(event.stamp(self._config.device, monitor, model, Clock().now()))
