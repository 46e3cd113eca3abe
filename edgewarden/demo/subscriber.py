"""The demo's MQTT client: it shows what the device publishes, and plays the plant's part."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from edgewarden.commands.text.events import describe_event


@contextmanager
def subscriber(
    host: str, port: int, commands: Sequence[tuple[float, Mapping[str, Any]]], monitors: int
) -> Iterator[None]:
    """Each command is sent that many seconds after the device has come online."""
    subscribed, offline = threading.Event(), threading.Event()
    shown_states: dict[str, str] = {}
    timers: list[threading.Timer] = []

    def on_message(_client: Client, _data: None, message: MQTTMessage) -> None:
        (*_, name, kind), payload = message.topic.split("/"), json.loads(message.payload)
        subject = f"{name}: " if monitors > 1 else ""
        if kind == "event":
            show("MQTT event", describe_event(payload).strip())
        elif kind == "command":
            show("MQTT command", json.dumps(payload))
        elif kind == "state":
            state = f"{subject}{payload['label']} (alarm {payload['alarm']}, health {payload['health']})"
            if state != shown_states.get(name):
                show("MQTT state", state)
            shown_states[name] = state
        elif kind == "metrics" and payload["step_ms"] and name == next(iter(shown_states), name):
            p99_ms = payload["step_ms"]["p99"]
            show("MQTT metrics", f"{subject}step p99 {p99_ms:.1f} ms, {payload['missed_deadlines']} over budget")
        elif kind == "status" and payload["status"] == "offline":
            offline.set()
        elif kind == "status" and not timers:
            for at_s, command in commands:
                timers.append(
                    threading.Timer(at_s, client.publish, (f"edgewarden/{name}/command", json.dumps(command)))
                )
                timers[-1].start()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = on_message
    client.connect(host, port)
    client.subscribe("edgewarden/#", qos=1)
    client.loop_start()
    try:
        subscribed.wait(10)
        yield
        offline.wait(2)
    finally:
        client.disconnect()
        client.loop_stop()
        for timer in timers:
            timer.cancel()


def show(origin: str, text: str) -> None:
    print(f"{origin:14}{text}\n", end="", flush=True)  # one write, since two threads print
