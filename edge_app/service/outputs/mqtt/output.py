"""The MQTT output: what is retained, what is stored while the broker is away, and where its commands go."""

import math
import time
from collections import Counter
from importlib.metadata import version

from edge_app.config.device import MqttConfig
from edge_app.core.commands import Command
from edge_app.core.events import Event
from edge_app.core.health import WORST_FIRST
from edge_app.core.payloads import HealthStatus, MetricsPayload, Reply, StatePayload
from edge_app.ipc.commands import ListFiles, ReadFile, refusal
from edge_app.ipc.messages import MetricsReport, StateReport
from edge_app.service.command_intake import CommandIntake, RefusedError
from edge_app.service.outputs.interface import OutputStatus
from edge_app.service.outputs.mqtt.evidence_server import EvidenceServer
from edge_app.service.outputs.mqtt.home_assistant import discovery
from edge_app.service.outputs.mqtt.payloads import MonitorSummary, PublishedState, StatusPayload
from edge_app.service.outputs.mqtt.publisher import Publisher
from edge_app.service.outputs.mqtt.signed_commands import SignedCommands
from edge_app.service.parts import ServiceParts
from edge_app.service.storage.cursors import Cursor
from edge_app.service.storage.outbox import METRICS
from edge_app.system.clock import timestamp
from firmware.signed import SignedCommand
from hw.errors import InputError

_URGENT_KEYS = ("alarm", "alarm_state", "health", "cause")  # a state in which one changes skips the queue
_STORED_METRICS_S = 300.0  # while the broker is away; each one is a write to the SD card
_REPORT_PERIOD_S = 0.5  # of updates and losses


class MqttOutput:
    """Publishes the device's topics, and takes its commands."""

    def __init__(self, mqtt: MqttConfig, parts: ServiceParts, cursor: Cursor) -> None:
        self._parts = parts
        self._version = version("edgewarden")
        self._roomy_events = mqtt.outbox_events // 2  # it may never empty, while it holds one that is refused
        self._urgent_values: dict[str, list[object]] = {}
        self._metrics_stored_at_s: dict[str, float] = {}
        self._counted_lost_events: Counter[str] = Counter()
        self._reported_at_s = -math.inf
        self._intake = CommandIntake(parts.config, "an MQTT command")
        self._signed_commands = SignedCommands(parts.config, parts.updater)
        self._evidence = EvidenceServer(parts.archive.paths_by_name)
        self.publisher = Publisher(mqtt, parts.config.device, cursor, self._take_command)
        self._signed_commands.start(self.publisher)
        self._evidence.start(self.publisher)
        if mqtt.home_assistant:
            self.publisher.retain(*discovery(parts.config, self._version))
        self.publisher.start()

    def take(self, report: StateReport | MetricsReport) -> None:
        if isinstance(report, StateReport):
            self._publish_state(report.monitor, report.state)
        else:
            self._publish_metrics(report.monitor, report.metrics, time.monotonic())

    def tend(self, now_s: float) -> OutputStatus:
        publisher = self.publisher
        if now_s - self._reported_at_s >= _REPORT_PERIOD_S:
            self._reported_at_s = now_s
            self._report_losses()
            self._publish_updates()
        publisher.deliver()
        publisher.retain(f"{publisher.root}/status", self._status(), is_urgent=True)
        health_flags = {"broker_refusal": publisher.is_refused, "name_clash": publisher.clash.holds}
        return OutputStatus(publisher.is_busy, health_flags)

    def close(self) -> None:
        self._publish_updates()
        self.publisher.close()

    def _publish_state(self, monitor: str, state: StatePayload) -> None:
        urgent_values = [state.get(key) for key in _URGENT_KEYS]
        is_urgent = urgent_values != self._urgent_values.get(monitor)
        self._urgent_values[monitor] = urgent_values
        published: PublishedState = {**state, "instance": self.publisher.clash.instance}
        self.publisher.retain(f"{self.publisher.root}/{monitor}/state", published, is_urgent)

    def _publish_metrics(self, monitor: str, metrics: MetricsPayload, now_s: float) -> None:
        newly_lost = metrics["lost_events"] - self._counted_lost_events[monitor]
        if newly_lost:
            self._parts.outbox.count_lost(monitor, "events", newly_lost)
            self._counted_lost_events[monitor] += newly_lost
        if self.publisher.is_connected:
            self.publisher.send_metrics(monitor, metrics)
        elif now_s - self._metrics_stored_at_s.get(monitor, -math.inf) >= _STORED_METRICS_S:
            self._metrics_stored_at_s[monitor] = now_s
            self._parts.outbox.put(monitor, METRICS, metrics)

    def _status(self) -> StatusPayload:
        cache = self._parts.state_cache
        is_stalled = cache.is_stalled
        monitors: dict[str, MonitorSummary] = {
            name: {"model": state["model"], "health": "failure" if is_stalled else state["health"]}
            for name, state in cache.states.items()
        }
        healths: list[HealthStatus] = [summary["health"] for summary in monitors.values()]
        if len(monitors) < len(self._parts.config.monitor):  # one has not reported yet
            healths.append("failure" if is_stalled else "check")
        return {
            "status": "online",
            "health": min(healths, key=WORST_FIRST.index),
            "version": self._version,
            "monitors": monitors,
            "instance": self.publisher.clash.instance,
            "name_clash": self.publisher.clash.holds,
        }

    def _publish_updates(self) -> None:
        self.publisher.retain(f"{self.publisher.root}/update", self._signed_commands.report())

    def _report_losses(self) -> None:
        """Once the outbox has room again, so that reporting a loss causes no other."""
        parts = self._parts
        states = parts.state_cache.states
        has_room = len(parts.outbox) < self._roomy_events
        if not (self.publisher.is_connected and has_room) or len(states) < len(parts.config.monitor):
            return
        for monitor, lost in parts.outbox.take_lost().items():
            message = f"The outbox was full: {lost.get('events', 0)} events were dropped."
            event = Event("loss", 0.0, message, cause="full", details={"lost": lost})
            model = states[monitor]["model"] if monitor in states else ""
            location = states[monitor].get("location") if monitor in states else None
            parts.events.add(event.stamp(parts.config.device, monitor, model, timestamp(), location))
        parts.events.announce()

    def _take_command(self, message: bytes, is_retained: bool, topic: str) -> Reply | None:
        """On the connection's thread. Returns the reply if it is a refusal; any other comes later."""
        with self._parts.jobs.contained("an MQTT command"):  # paho would swallow the error
            try:
                command = self._intake.check(message, is_retained)
            except RefusedError as error:
                return error.reply if error.needs_reply else None
            try:
                self._pass_on(command, is_retained, topic)
            except InputError as error:
                return refusal(command.id if isinstance(command, Command) else None, str(error))
            return None
        return refusal(None, "the command failed in the device; see its log")

    def _pass_on(self, command: Command | SignedCommand, is_retained: bool, topic: str) -> None:
        """Bundles and evidence travel over the link itself, so their commands stay with it."""
        if isinstance(command, SignedCommand):
            self._signed_commands.receive(command, topic, is_retained)
        elif isinstance(command, ListFiles | ReadFile):
            self._evidence.ask(command)
        else:
            self._parts.router.submit(command).add_done_callback(lambda reply: self.publisher.reply(reply.result()))
