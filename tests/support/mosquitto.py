"""A real Mosquitto on loopback that keeps its sessions, and a subscriber that has one."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.core.events import Payload
from edgewarden.demo.broker import HOST, free_port


def mosquitto_program() -> str:
    """Debian puts it in /usr/sbin, which a user's PATH may lack."""
    return shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"


class Mosquitto:
    """A broker that can be stopped and started, and the events and metrics that have passed through it."""

    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user root\nlistener {self.port} {HOST}\nallow_anonymous true\nlog_dest none\n"
            f"persistence true\npersistence_location {folder}/\nmax_queued_messages 100000\n"
        )
        self.url = f"mqtt://{HOST}:{self.port}"
        self.events: list[Payload] = []
        self.metrics: list[tuple[str, Payload]] = []
        self._process: subprocess.Popen[bytes] | None = None
        self.start()
        client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        self._client = client
        subscribed = threading.Event()
        client.on_connect = self._subscribe
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self._take(message.topic, json.loads(message.payload))
        client.reconnect_delay_set(1, 1)
        client.connect_async(HOST, self.port)
        client.loop_start()
        subscribed.wait(10)

    def start(self) -> None:
        if self._process is None:
            self._process = subprocess.Popen([mosquitto_program(), "-c", self._config])

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
        self._process = None

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()
        self.stop()

    def _subscribe(self, *_: object) -> None:
        self._client.subscribe([("edgewarden/+/+/event", 1), ("edgewarden/+/+/metrics", 1)])

    def _take(self, topic: str, payload: Payload) -> None:
        if topic.endswith("/event"):
            self.events.append(payload)
        else:
            self.metrics.append((topic, payload))
