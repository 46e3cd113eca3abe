"""An eddy-current instrument on a pseudo-terminal, and the plant's MQTT client that starts and ends its rows."""

import fcntl
import json
import os
import queue
import struct
import termios
import time
import tty
from collections.abc import Iterable
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.core.events import Payload

_WAIT_S = 30.0
_SETTLE_S = 0.15  # the robot stops before the row is ended


class Instrument:
    """The instrument's end of a serial port. A device opens `path`."""

    def __init__(self) -> None:
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.path = os.ttyname(self._theirs)

    def write(self, data: bytes) -> None:
        with open(self._ours, "wb", closefd=False) as port:
            port.write(data)

    def send(self, data: bytes) -> None:
        """Returns once the device has read it."""
        self.write(data)
        deadline_s = time.monotonic() + _WAIT_S
        while struct.unpack("i", fcntl.ioctl(self._theirs, termios.FIONREAD, bytes(4)))[0]:
            if time.monotonic() > deadline_s:
                raise TimeoutError("the device does not read its port")
            time.sleep(0.01)
        time.sleep(_SETTLE_S)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


def as_lines(readings: Iterable[Iterable[float]], counted: bool = True) -> list[bytes]:
    lines = []
    for count, reading in enumerate(readings):
        cells = [f"{volts:.6f}" for volts in reading]
        if counted:
            cells.insert(0, str(count))
        lines.append(f"{','.join(cells)}\r\n".encode())
    return lines


class Controller:
    """Sends a device commands over MQTT, and collects its events."""

    def __init__(self, host: str, port: int, device: str) -> None:
        self._root = f"edgewarden/{device}"
        self._replies: queue.Queue[Payload] = queue.Queue()
        self._states: queue.Queue[Payload] = queue.Queue()
        self.events: list[Payload] = []
        client = Client(CallbackAPIVersion.VERSION2)
        self._client = client
        sinks = {"reply": self._replies.put, "state": self._states.put, "event": self.events.append}
        client.on_message = lambda _, __, message: sinks[message.topic.split("/")[-1]](json.loads(message.payload))
        client.connect(host, port)
        client.subscribe([(f"{self._root}/{topic}", 1) for topic in ("reply", "+/state", "+/event")])
        client.loop_start()

    def wait_until_ready(self) -> None:
        while self._states.get(timeout=_WAIT_S)["health"] != "ok":
            pass

    def ask(self, command: str, **fields: Any) -> Payload:
        self._client.publish(f"{self._root}/command", json.dumps({"command": command, **fields}), qos=1)
        return self._replies.get(timeout=_WAIT_S)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()
