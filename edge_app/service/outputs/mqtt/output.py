"""The service's side of MQTT: what is stored for the broker, what is retained, and how a loss is owned up to."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from importlib.metadata import version

from edge_app.config.device import DeviceConfig, MqttConfig
from edge_app.core.events import Event, Payload
from edge_app.core.health import WORST_FIRST
from edge_app.ipc.commands import Command, CommandIntake
from edge_app.service.outputs.mqtt import evidence_server
from edge_app.service.outputs.mqtt.home_assistant import discovery
from edge_app.service.outputs.mqtt.publisher import Publisher
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.outbox import METRICS, Outbox
from edge_app.service.updates.signed_commands import SignedCommands
from edge_app.service.updates.updater import Updater
from edge_app.system.clock import Clock

_URGENT_KEYS = ("alarm", "alarm_state", "health", "cause")  # a state in which one changes skips the queue
_STORED_METRICS_S = 300.0  # while the broker is away; each one is a write to the SD card


class MqttOutput:
    def __init__(
        self,
        config: DeviceConfig,
        mqtt: MqttConfig,
        outbox: Outbox,
        carry_out: Callable[[Command], None],
        updater: Updater,
        archive: Archive,
    ) -> None:
        self._config, self._outbox, self._version = config, outbox, version("edgewarden")
        self._signed_commands = SignedCommands(config, updater)
        self._carry_out, self._evidence = carry_out, evidence_server.EvidenceServer(archive.paths_by_name)
        intake = CommandIntake(config, self._obey, self._signed_commands.receive, time.monotonic)
        self.publisher = Publisher(mqtt, config.device, outbox, intake.receive)
        self._signed_commands.start(self.publisher)
        self._evidence.start(self.publisher)
        self._roomy_events = mqtt.outbox_events // 2  # it may never empty, while it holds one that is refused
        self._clock = Clock()
        self._gists: dict[str, list[object]] = {}
        self._metrics_stored_at_s: dict[str, float] = {}
        self._lost_on_link: Counter[str] = Counter()
        if mqtt.home_assistant:
            self.publisher.retain(*discovery(config, self._version))

    def state(self, monitor: str, state: Payload) -> None:
        gist = [state.get(key) for key in _URGENT_KEYS]
        is_urgent = gist != self._gists.get(monitor)
        self._gists[monitor] = gist
        own = state | {"instance": self.publisher.clash.instance}
        self.publisher.retain(f"{self.publisher.root}/{monitor}/state", own, is_urgent)

    def metrics(self, monitor: str, metrics: Payload, now_s: float) -> None:
        if lost := metrics["lost_events"] - self._lost_on_link[monitor]:
            self._outbox.count_lost(monitor, "events", lost)
            self._lost_on_link[monitor] += lost
        if self.publisher.is_connected:
            self.publisher.send_metrics(monitor, metrics)
        elif now_s - self._metrics_stored_at_s.get(monitor, -math.inf) >= _STORED_METRICS_S:
            self._metrics_stored_at_s[monitor] = now_s
            self._outbox.put(monitor, METRICS, metrics)

    def status(self, states: Mapping[str, Payload], is_stalled: bool) -> None:
        monitors = {
            name: {"model": state["model"], "health": "failure" if is_stalled else state["health"]}
            for name, state in states.items()
        }
        found = [monitors[each.name]["health"] if each.name in monitors else "check" for each in self._config.monitor]
        health = "failure" if is_stalled else min(found, key=WORST_FIRST.index)
        status = {"status": "online", "health": health, "version": self._version, "monitors": monitors}
        clash = self.publisher.clash
        identity = {"instance": clash.instance, "name_clash": clash.holds}
        self.publisher.retain(f"{self.publisher.root}/status", status | identity, is_urgent=True)

    def health_flags(self) -> dict[str, bool]:
        """Whether each cause of ill health holds."""
        return {"broker_refusal": self.publisher.is_refused, "name_clash": self.publisher.clash.holds}

    def report_updates(self) -> None:
        self.publisher.retain(f"{self.publisher.root}/update", self._signed_commands.report())

    def losses(self, states: Mapping[str, Payload]) -> list[Payload]:
        """Once the outbox has room again, so that owning up to a loss causes no other."""
        has_room = len(self._outbox) < self._roomy_events
        if not (self.publisher.is_connected and has_room) or len(states) < len(self._config.monitor):
            return []
        losses = []
        for monitor, lost in self._outbox.take_lost().items():
            message = f"The outbox was full: {lost.get('events', 0)} events were dropped."
            event = Event("loss", 0.0, message, cause="full", details={"lost": lost})
            model = states.get(monitor, {}).get("model", "")
            losses.append(event.stamp(self._config.device, monitor, model, self._clock.now()))
        return losses

    def _obey(self, command: Command) -> None:
        if command.command in evidence_server.COMMANDS:
            self._evidence.ask(command)
        else:
            self._carry_out(command)
