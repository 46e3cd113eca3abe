"""The service process's loop. It passes events on, and leaves whatever may be slow to `SideJobs`."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue

from edge_app.config.device import DeviceConfig, MqttConfig
from edge_app.core.events import Event, Evidence, Payload
from edge_app.ipc.commands import Command
from edge_app.ipc.messages import STATE_VALID_S, FaultPinSet, HealthFlag, Heartbeat, Report, Sender
from edge_app.recording import block_json
from edge_app.service import command_handlers
from edge_app.service.command_handlers import CommandHandlers
from edge_app.service.live_feed import LiveFeed
from edge_app.service.outputs.mqtt.output import MqttOutput
from edge_app.service.side_jobs import SideJobs
from edge_app.service.state_cache import StateCache
from edge_app.service.storage.outbox import EVERY_MONITOR, Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from edge_app.service.updates import local
from edge_app.service.updates.model_manager import ModelManager, News
from edge_app.service.updates.updater import Updater
from edge_app.system.clock import Clock
from firmware.errors import FirmwareError
from hw.errors import InputError

OUTBOX = "outbox.sqlite"
_POLL_S, _BUSY_POLL_S = 0.2, 0.005
_CHORES_S = 0.5
_KEY_CHECK_S = 10.0
_REPORTS_AT_ONCE = 256  # whose events share a write to the disk
_WAITING_EVIDENCE = 64
STOP_WITHIN_S = 4.0
_STOPPED = {"label": "unknown", "confidence": None, "alarm": "unknown", "health": "failure", "cause": "stopped"}
_MODELS_FAULTS = {"unusable": "the source could not serve it", "crashed": "an error stopped it"}
_DAMAGE = {
    "outboxes": "the outbox, with any events and alarm states in it that were not intact",
    "alarm_states": "an alarm's stored state",
    "history": "part of the history",
    "files": "evidence or plates' records",
}
log = logging.getLogger(__name__)


def open_outbox(config: DeviceConfig) -> Outbox:
    capacity = config.mqtt.outbox_events if config.mqtt else MqttConfig.model_fields["outbox_events"].default
    return Outbox(config.state_dir / OUTBOX, capacity)


class Service:
    def __init__(
        self,
        config: DeviceConfig,
        link: Connection,
        managers: Mapping[str, ModelManager],
        news: SimpleQueue[News],
        outbox: Outbox,
        show_event: Callable[[Payload], None],
    ) -> None:
        """`show_event` must not block."""
        self._config, self._link, self._show_event = config, link, show_event
        self._managers, self._news = managers, news
        self._sender, self._updater = Sender(link), Updater(config, managers)
        self.wants_restart = self._has_turned = self._has_reverted = False
        self._state_cache, self._live_feed = StateCache(), LiveFeed(list(managers), self._sender.offer)
        self._chores_at_s = self._keys_checked_at_s = 0.0
        self._outbox, self._alarms = outbox, StoredAlarms(outbox)
        self._unannounced: list[Payload] = []
        self._health_flags: dict[str, bool] = {}  # as the monitors have been told
        self._has_damaged_keys = self._has_bad_setting = False
        self._jobs = SideJobs()
        self._handlers = CommandHandlers(config, managers, self._live_feed, self._pass_on_soon)
        self._replies: dict[str, Future[Payload]] = {}  # those that the console waits for
        self._mqtt: MqttOutput | None = None
        self._start_part("The console", self._start_console)
        self._start_part("MQTT", self._start_mqtt)
        if lost_lines := self._handlers.history.lost_lines:
            outbox.count_lost(EVERY_MONITOR, "history", lost_lines)
        for monitor, model, event in self._alarms.end_removed(config):
            self._pass_on(event.stamp(config.device, monitor, model, Clock().now()))

    def close(self) -> None:
        self._jobs.wait_for("models", STOP_WITHIN_S)
        self._jobs.wait_for("archive", STOP_WITHIN_S)
        self._jobs.make_calls()
        self._spread_news()
        self._announce()
        self._jobs.close(STOP_WITHIN_S)
        if self._mqtt:
            with self._jobs.contained("MQTT"):
                self._mqtt.report_updates()
                self._mqtt.publisher.close()
        self._outbox.close()

    def relay(self, stopping: threading.Event, set_fault_pin: Callable[[], None] = lambda: None) -> None:
        """Pass reports on until the real-time process ends. If that freezes, it cannot show the fault itself."""
        was_stalled = False
        try:
            while not (stopping.is_set() or self.wants_restart):
                self._relay_next()
                is_stalled = self._has_turned and self._state_cache.is_stalled
                if is_stalled and not was_stalled:
                    set_fault_pin()
                    self._sender.offer(FaultPinSet())
                was_stalled = is_stalled
            self._sender.offer(None)
            deadline_s = time.monotonic() + STOP_WITHIN_S
            while time.monotonic() < deadline_s:
                self._relay_next()
        except (EOFError, ConnectionResetError):
            pass
        finally:
            for monitor, state in self._state_cache.states.items():
                if self._mqtt:
                    self._mqtt.state(monitor, state | _STOPPED | Clock().now(STATE_VALID_S))

    def answer(self, request: Payload, data: bytes) -> Payload:
        """From the control socket's threads."""
        if request["request"] == "status":
            return {"states": dict(self._state_cache.states), "is_stalled": self._state_cache.is_stalled}
        if request["request"] == "listen":
            return {"blocks": list(map(block_json.to_json, self._live_feed.listen(request["id"], request["monitor"])))}
        return local.carry_out(request, data, self._config, self._updater)

    def revert_trials(self, cause: str, spares_waiting: bool = False) -> bool:
        """Whether any model was on probation. Nothing tells which was to blame."""
        self._jobs.wait_for("models", STOP_WITHIN_S)
        for manager in self._managers.values():
            if not (spares_waiting and manager.is_waiting):
                self.wants_restart |= manager.revert(cause)
        return self.wants_restart

    def _start_part(self, name: str, start: Callable[[], None]) -> None:
        try:
            start()
        except Exception as error:
            is_expected = isinstance(error, InputError | FirmwareError | OSError)
            log.error("%s is off until the next start: %s", name, error, exc_info=not is_expected)
            self._has_bad_setting = True

    def _start_console(self) -> None:
        if settings := self._config.console:
            from edge_app.service.console.server import Console  # a device without one saves its memory

            Console(self._config, self._managers, self._state_cache, self._live_feed, self._handlers, self._ask).start(
                settings
            )

    def _start_mqtt(self) -> None:
        if settings := self._config.mqtt:
            self._mqtt = MqttOutput(
                self._config, settings, self._outbox, self._obey, self._updater, self._handlers.archive
            )

    def _obey(self, command: Command) -> None:
        """From MQTT."""
        if command.command in command_handlers.COMMANDS:
            self._ask_handlers(command).add_done_callback(
                lambda reply: self._jobs.call_soon(partial(self._reply, reply.result()))
            )
        else:
            self._sender.offer(command)

    def _ask(self, command: Command) -> Future[Payload]:
        """From the console."""
        if command.command in command_handlers.COMMANDS:
            return self._ask_handlers(command)
        command_id = uuid.uuid4().hex
        reply = self._replies[command_id] = Future()
        self._sender.offer(command.model_copy(update={"id": command_id}))
        return reply

    def _ask_handlers(self, command: Command) -> Future[Payload]:
        reply = self._handlers.ask(command)
        self._jobs.submit("archive", lambda: self._handlers.work(time.monotonic()))
        return reply

    def _reply(self, reply: Payload) -> None:
        if awaited := self._replies.pop(reply["id"], None):
            awaited.set_result(reply)
        elif self._mqtt:
            self._mqtt.publisher.reply(reply)

    def _spread_news(self) -> None:
        while not self._news.empty():
            if isinstance(news := self._news.get(), dict):
                self._pass_on(news)
            else:
                self._sender.offer(news)

    def _relay_next(self) -> None:
        mqtt = self._mqtt
        self._spread_news()
        self._announce()
        wait([self._link, self._jobs.fileno()], _BUSY_POLL_S if mqtt and mqtt.publisher.is_busy else _POLL_S)
        self._take_reports()
        self._jobs.make_calls()
        now_s = time.monotonic()
        if now_s - self._chores_at_s >= _CHORES_S:
            self._chores_at_s = now_s
            with self._jobs.contained("chores"):
                self._do_chores(now_s)
        self._announce()
        self._live_feed.tend(now_s)
        if mqtt:
            with self._jobs.contained("MQTT"):
                mqtt.publisher.deliver()
                mqtt.status(self._state_cache.states, self._state_cache.is_stalled)

    def _take_reports(self) -> None:
        for _ in range(_REPORTS_AT_ONCE):
            if not self._link.poll():
                return
            report = self._link.recv()
            self._state_cache.heard_at_s = time.monotonic()
            if report.kind == "fatal":
                self._end_with(report.content)
            else:
                with self._jobs.contained(report.kind):
                    self._handle(report)

    def _end_with(self, error: Exception) -> None:
        # What goes wrong before the loop turns is the site's doing, such as a pin that is missing.
        may_be_a_model = self._has_turned or isinstance(error, FirmwareError)
        if may_be_a_model:
            self.revert_trials(f"the device stopped with it: {error}")
        self.wants_restart |= self._has_reverted  # the earlier model may suit the source
        if not self.wants_restart:
            raise error

    def _do_chores(self, now_s: float) -> None:
        self._sender.offer(Heartbeat(), room=8)
        self._send_health_flags()
        self._jobs.submit("archive", self._tend_archive, room=1)
        if now_s - self._keys_checked_at_s >= _KEY_CHECK_S:
            self._keys_checked_at_s = now_s
            self._jobs.submit("models", self._check_keys)
        self._report_damage()
        self._outbox.save(patience_s=0)
        if self._mqtt:
            for loss in self._mqtt.losses(self._state_cache.states):
                self._pass_on(loss)
            self._mqtt.report_updates()

    def _send_health_flags(self) -> None:
        health_flags = {
            "disk_full": self._handlers.archive.is_full or self._outbox.is_failing,
            "damaged_keys": self._has_damaged_keys,
            "service_fault": self._has_bad_setting or self._jobs.has_fault,
            **(self._mqtt.health_flags() if self._mqtt else {}),
        }
        for cause, holds in health_flags.items():
            if holds != self._health_flags.get(cause, False):
                for name in self._managers:
                    self._sender.offer(HealthFlag(name, cause, holds))
        self._health_flags = health_flags

    def _tend_archive(self) -> None:
        self._handlers.archive.tend(time.monotonic())
        if count := self._handlers.archive.check_some():
            self._jobs.call_soon(partial(self._outbox.count_lost, EVERY_MONITOR, "files", count))
        self._handlers.work(time.monotonic())

    def _check_keys(self) -> None:
        keyring = self._config.keyring()
        keyring.complete_names()
        if not self._has_damaged_keys:
            for remedy in keyring.damaged.values():
                log.error("%s", remedy)
        self._has_damaged_keys = bool(keyring.damaged)

    def _report_damage(self) -> None:
        if lost := self._outbox.take_damage():
            message = f"Stored data was damaged, and is set aside: {'; '.join(_DAMAGE.get(key, key) for key in lost)}."
            for name in self._managers:
                self._tell(name, Event("loss", 0.0, message, cause="damaged", details={"lost": lost}))

    def _handle(self, report: Report) -> None:
        kind, name, content = report
        if kind == "unfit":
            model, error = content
            self._jobs.submit("models", partial(self._managers[name].revert, f"it does not run here: {error}", model))
        elif kind == "event":
            event, memory = content
            self._pass_on(event)
            self._alarms.store(name, memory, event["model"])
            self._jobs.submit("models", partial(self._judge_model, name, event))
        elif kind == "memory":
            self._alarms.store(name, *content)
        elif kind == "beat":
            self._has_turned = True
        elif kind == "state":
            self._state_cache.states[name] = content
            self._jobs.submit("models", partial(self._managers[name].take_state, content), room=256)
            if self._mqtt:
                self._mqtt.state(name, content)
        elif kind == "metrics":
            self._state_cache.metrics[name] = content
            self._jobs.submit("models", partial(self._managers[name].take_metrics, content), room=256)
            if self._mqtt:
                self._mqtt.metrics(name, content, time.monotonic())
        elif kind == "reply":
            self._announce()  # so that whoever has the reply finds its events
            self._reply(content)
        elif kind == "view":
            self._jobs.submit("views", partial(self._live_feed.take_view, name, *content), room=2 * len(self._managers))
        elif kind == "blocks":
            self._live_feed.take_blocks(name, content)
        elif kind == "input":
            self._updater.inputs[name] = content
        elif kind == "evidence":
            self._keep_evidence(name, *content)
        elif kind == "pin":
            log_pin(name, content)

    def _judge_model(self, name: str, event: Payload) -> None:
        self._managers[name].take_event(event)
        if event["kind"] == "health" and event["cause"] in _MODELS_FAULTS:
            self._has_reverted |= self._managers[name].revert(_MODELS_FAULTS[event["cause"]], event["model"])

    def _keep_evidence(self, name: str, evidence_id: str, evidence: Evidence, with_sound: bool) -> None:
        def keep() -> None:
            self._handlers.archive.keep(name, evidence_id, evidence.files(with_sound))

        if not self._jobs.submit("archive", keep, _WAITING_EVIDENCE):
            log.warning("The evidence of event %s was not saved: too much waits for the disk", evidence_id)

    def _tell(self, name: str, event: Event) -> None:
        self._pass_on(event.stamp(self._config.device, name, self._managers[name].model_version, Clock().now()))

    def _pass_on_soon(self, event: Payload) -> None:
        """From any thread. The history has it at once, for whoever asks after the reply."""
        self._add_to_history(event)
        self._jobs.call_soon(partial(self._queue, event))

    def _pass_on(self, event: Payload) -> None:
        self._queue(event)
        self._add_to_history(event)

    def _add_to_history(self, event: Payload) -> None:
        history = self._handlers.history
        self._jobs.submit("history", partial(history.write, history.remember(event)))

    def _queue(self, event: Payload) -> None:
        self._unannounced.append(event)
        if self._config.mqtt:  # if it did not start, the events wait for when it does
            self._outbox.put_event(event)

    def _announce(self) -> None:
        """Events are stored, with the alarm's state, before anyone hears of them, unless the disk is too slow."""
        events, self._unannounced = self._unannounced, []
        if events:
            self._outbox.save()
        for event in events:
            with self._jobs.contained("event"):
                self._state_cache.alarms[event["monitor"]] += event["kind"] == "alarm"
                if event["kind"] == "plate":
                    self._jobs.submit("archive", partial(self._handlers.archive.keep_plate, event))
                self._show_event(event)


def log_pin(pin: str, high: bool) -> None:
    log.info("pin %s %s", pin, "HIGH" if high else "low")
