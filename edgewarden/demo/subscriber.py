"""The demo's MQTT client: it shows what the device publishes, and plays the plant's part."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.core.events import Payload
from edgewarden.commands.text.events import describe_event

TimedCommands = Sequence[tuple[float, Mapping[str, Any]]]  # each with the seconds since the device came online


@contextmanager
def subscriber(host: str, port: int, commands: TimedCommands, monitor_count: int) -> Iterator[None]:
    """Runs until the block has ended and the device has gone offline."""
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    handler = _MessageHandler(commands, names_monitors=monitor_count > 1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = handler.take
    client.connect(host, port)
    client.subscribe("edgewarden/#", qos=1)
    client.loop_start()
    try:
        subscribed.wait(10)
        yield
        handler.offline.wait(2)
    finally:
        client.disconnect()
        client.loop_stop()
        handler.cancel_commands()


class _MessageHandler:
    def __init__(self, commands: TimedCommands, names_monitors: bool) -> None:
        self.offline = threading.Event()
        self._commands = commands
        self._names_monitors = names_monitors
        self._shown_states: dict[str, str] = {}  # by monitor
        self._timers: list[threading.Timer] = []

    def take(self, client: Client, _data: None, message: MQTTMessage) -> None:
        *_, name, kind = message.topic.split("/")
        payload = json.loads(message.payload)
        if kind == "event":
            show("MQTT event", describe_event(payload).strip())
        elif kind == "command":
            show("MQTT command", json.dumps(payload))
        elif kind == "state":
            self._show_state(name, payload)
        elif kind == "metrics":
            self._show_metrics(name, payload)
        elif kind == "status" and payload["status"] == "offline":
            self.offline.set()
        elif kind == "status" and not self._timers:
            self._schedule_commands(client, name)

    def cancel_commands(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def _show_state(self, monitor: str, state: Payload) -> None:
        text = f"{self._prefix(monitor)}{state['label']} (alarm {state['alarm']}, health {state['health']})"
        if text != self._shown_states.get(monitor):
            show("MQTT state", text)
        self._shown_states[monitor] = text

    def _show_metrics(self, monitor: str, metrics: Payload) -> None:
        """Only the first monitor's, since the others' are much the same."""
        first_monitor = next(iter(self._shown_states), monitor)
        if metrics["step_ms"] and monitor == first_monitor:
            figures = f"step p99 {metrics['step_ms']['p99']:.1f} ms, {metrics['missed_deadlines']} over budget"
            show("MQTT metrics", self._prefix(monitor) + figures)

    def _schedule_commands(self, client: Client, device: str) -> None:
        for after_s, command in self._commands:
            timer = threading.Timer(after_s, client.publish, (f"edgewarden/{device}/command", json.dumps(command)))
            self._timers.append(timer)
            timer.start()

    def _prefix(self, monitor: str) -> str:
        return f"{monitor}: " if self._names_monitors else ""


def show(origin: str, text: str) -> None:
    print(f"{origin:14}{text}\n", end="", flush=True)  # one write, since two threads print
