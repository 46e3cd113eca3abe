"""The service process: disk, MQTT, logs and updates."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from edge_app import clerk
from edge_app.annunciator import Memory
from edge_app.audience import Audience
from edge_app.clerk import Clerk
from edge_app.clock import Clock, boot_id
from edge_app.commands import Command
from edge_app.config import DeviceConfig, MqttConfig
from edge_app.events import Payload
from edge_app.link import Concern, Report, Sender
from edge_app.mailroom import Mailroom
from edge_app.outbox import Outbox
from edge_app.overview import Overview
from edge_app.recording import wire
from edge_app.station import STATE_VALID_S
from edge_app.updates import local
from edge_app.updates.keeper import Keeper, News
from edge_app.updates.updater import Updater
from edge_app.watchdog import feed_watchdog
from firmware.errors import FirmwareError

OUTBOX = "outbox.sqlite"
_POLL_S, _BUSY_POLL_S = 0.2, 0.005
_CHORES_S = 0.5
STOP_WITHIN_S = 4.0
_STOPPED = {"label": "unknown", "confidence": None, "alarm": "unknown", "health": "failure", "cause": "stopped"}
log = logging.getLogger(__name__)


def open_outbox(config: DeviceConfig) -> Outbox:
    capacity = config.mqtt.outbox_events if config.mqtt else MqttConfig.model_fields["outbox_events"].default
    return Outbox(config.state_dir / OUTBOX, capacity)


def recall(outbox: Outbox, monitor: str) -> Memory:
    note = outbox.notes.get(f"alarm/{monitor}", {})
    memory = Memory.model_validate(note.get("memory", {}))
    if memory.shelved_until_s is not None and note["boot"] != boot_id():  # nothing tells how long the board was off
        return memory.model_copy(update={"shelved_until_s": 0.0})
    return memory


class Service:
    def __init__(
        self,
        config: DeviceConfig,
        link: Connection,
        keepers: Mapping[str, Keeper],
        news: SimpleQueue[News],
        show_event: Callable[[Payload], None],
    ) -> None:
        self._config, self._link, self._show_event = config, link, show_event
        self._keepers, self._news = keepers, news
        self._sender, self._updater = Sender(link), Updater(config, keepers)
        self.wants_restart = self._has_turned = False
        self._overview, self._audience = Overview(), Audience(list(keepers), self._sender.offer)
        self._chores_at_s = 0.0
        self._boot, self._is_disk_full = boot_id(), False
        self._outbox = open_outbox(config)
        self._clerk = Clerk(config, keepers, self._audience, self._pass_on, self._send_evidence)
        self._replies: dict[str, Future[Payload]] = {}  # those that the console waits for
        if config.console:
            from edge_app.console.server import Console  # a device without one saves its memory

            Console(config, keepers, self._overview, self._audience, self._clerk, self._ask).start(config.console)
        self._mailroom = Mailroom(config, config.mqtt, self._outbox, self._obey, self._updater) if config.mqtt else None

    def close(self) -> None:
        self._spread_news()
        if self._mailroom:
            self._mailroom.report_updates()
            self._mailroom.publisher.close()
        self._outbox.close()

    def relay(self, stopping: threading.Event) -> None:
        """Pass reports on until the real-time process ends."""
        try:
            while not (stopping.is_set() or self.wants_restart):
                self._relay_next()
            self._sender.offer(None)
            deadline_s = time.monotonic() + STOP_WITHIN_S
            while time.monotonic() < deadline_s:
                self._relay_next()
        except (EOFError, ConnectionResetError):
            pass
        finally:
            for monitor, state in self._overview.states.items():
                if self._mailroom:
                    self._mailroom.state(monitor, state | _STOPPED | Clock().now(STATE_VALID_S))

    def answer(self, request: Payload, data: bytes) -> Payload:
        """From the control socket's threads."""
        if request["request"] == "status":
            return {"states": dict(self._overview.states), "is_stalled": self._overview.is_stalled}
        if request["request"] == "listen":
            return {"blocks": list(map(wire.to_json, self._audience.listen(request["id"], request["monitor"])))}
        return local.carry_out(request, data, self._config, self._updater)

    def revert_trials(self, cause: str) -> bool:
        """Whether any model was on probation. Nothing tells which was to blame."""
        for keeper in self._keepers.values():
            self.wants_restart |= keeper.revert(cause)
        self._spread_news()
        return self.wants_restart

    def _obey(self, command: Command) -> None:
        """From MQTT."""
        if command.command in clerk.COMMANDS:
            self._clerk.ask(command).add_done_callback(lambda reply: self._reply(reply.result()))
        else:
            self._sender.offer(command)

    def _ask(self, command: Command) -> Future[Payload]:
        """From the console."""
        if command.command in clerk.COMMANDS:
            return self._clerk.ask(command)
        command_id = uuid.uuid4().hex
        reply = self._replies[command_id] = Future()
        self._sender.offer(command.model_copy(update={"id": command_id}))
        return reply

    def _reply(self, reply: Payload) -> None:
        if awaited := self._replies.pop(reply["id"], None):
            awaited.set_result(reply)
        elif self._mailroom:
            self._mailroom.publisher.send("reply", reply)

    def _send_evidence(self, payload: Payload) -> None:
        if self._mailroom:
            self._mailroom.send_evidence(payload)

    def _spread_news(self) -> None:
        while not self._news.empty():
            if isinstance(news := self._news.get(), dict):
                self._pass_on(news)
            else:
                self._sender.offer(news)

    def _relay_next(self) -> None:
        mailroom = self._mailroom
        self._spread_news()
        if self._link.poll(_BUSY_POLL_S if mailroom and mailroom.publisher.is_busy else _POLL_S):
            self._handle(self._link.recv())
            self._overview.heard_at_s = time.monotonic()
        if (now_s := time.monotonic()) - self._chores_at_s >= _CHORES_S:
            self._do_chores(now_s)
        self._clerk.work(now_s)
        self._audience.tend(now_s)
        if mailroom:
            mailroom.publisher.deliver()
            mailroom.status(self._overview.states, self._overview.is_stalled)

    def _do_chores(self, now_s: float) -> None:
        self._chores_at_s = now_s
        for loss in self._mailroom.losses(self._overview.states) if self._mailroom else ():
            self._pass_on(loss)
        self._outbox.save()
        self._clerk.archive.tend(now_s)
        if (is_full := self._clerk.archive.is_full or self._outbox.is_failing) != self._is_disk_full:
            self._is_disk_full = is_full
            for name in self._keepers:
                self._sender.offer(Concern(name, "disk_full", is_full))
        if self._mailroom:
            self._mailroom.report_updates()

    def _handle(self, report: Report) -> None:
        kind, name, content = report
        if kind == "fatal":
            # What goes wrong before the loop turns is the site's doing, such as a pin that is missing.
            may_be_a_model = self._has_turned or isinstance(content, FirmwareError)
            if not (may_be_a_model and self.revert_trials(f"the device stopped with it: {content}")):
                raise content
        elif kind == "unfit":
            self._keepers[name].revert(f"it does not run here: {content[1]}", model=content[0])
        elif kind == "event":
            event, memory = content
            self._outbox.note(f"alarm/{name}", {"memory": memory.model_dump(), "boot": self._boot})
            self._pass_on(event)
            self._keepers[name].take_event(event)
            if event.get("cause") == "unusable":  # the source is opened again only by a start
                self.wants_restart |= self._keepers[name].revert("the source could not serve it", event["model"])
        elif kind == "beat":
            self._has_turned = True
            feed_watchdog()
        elif kind == "state":
            self._overview.states[name] = content
            self._keepers[name].take_state(content)
            if self._mailroom:
                self._mailroom.state(name, content)
        elif kind == "metrics":
            self._overview.metrics[name] = content
            self._keepers[name].take_metrics(content)
            if self._mailroom:
                self._mailroom.metrics(name, content, time.monotonic())
        elif kind == "reply":
            self._reply(content)
        elif kind == "view":
            self._audience.take_view(name, *content)
        elif kind == "blocks":
            self._audience.take_blocks(name, content)
        elif kind == "input":
            self._updater.inputs[name] = content
        elif kind == "evidence":
            evidence_id, evidence, with_sound = content
            self._clerk.archive.keep(name, evidence_id, evidence.files(with_sound))
        elif kind == "pin":
            log_pin(name, content)

    def _pass_on(self, event: Payload) -> None:
        """An event is stored, with the alarm's state, before anyone hears of it."""
        if self._mailroom:
            self._mailroom.event(event)
        self._outbox.save()
        self._clerk.history.add(event)
        self._overview.alarms[event["monitor"]] += event["kind"] == "alarm"
        if event["kind"] == "plate":
            self._clerk.archive.keep_plate(event)
        with suppress(OSError):  # the log may be on the full disk too
            self._show_event(event)


def log_pin(pin: str, high: bool) -> None:
    log.info("pin %s %s", pin, "HIGH" if high else "low")
