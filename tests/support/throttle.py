"""A slow link on loopback. It counts TCP's payload alone, and adds no delay of its own."""

import socket
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from queue import Queue

from edgewarden.demo.broker import HOST

_SLICE_S = 0.02


class Relay(ABC):
    """Leads from a port of its own to another."""

    def __init__(self, to_port: int) -> None:
        self._to_port = to_port
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    @abstractmethod
    def _carry(self, source: socket.socket, sink: socket.socket, is_down: bool) -> None:
        """One direction of one connection, on a thread of its own."""

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection((HOST, self._to_port))
                self.connections += 1
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()


class Throttle(Relay):
    """With `has_buffer` it takes all that comes, as a bloated modem does. Without, the sender waits."""

    def __init__(self, to_port: int, bits_per_s: float, has_buffer: bool) -> None:
        self.bits_per_s = bits_per_s
        self._has_buffer = has_buffer
        self.sent_up = bytearray()  # all that has reached the far end
        super().__init__(to_port)
        if not has_buffer:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)  # the kernel makes it its least

    def _carry(self, source: socket.socket, sink: socket.socket, is_down: bool) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        buffer: Queue[tuple[float, bytes]] = Queue(0 if self._has_buffer else 1)
        threading.Thread(target=self._take, args=(source, buffer), daemon=True).start()
        self._pass_on(buffer, sink, is_down)

    def _take(self, source: socket.socket, buffer: Queue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while data := source.recv(max(1, int(self.bits_per_s / 8 * _SLICE_S))):
                buffer.put((time.monotonic(), data))
        buffer.put((0.0, b""))

    def _pass_on(self, buffer: Queue[tuple[float, bytes]], sink: socket.socket, is_down: bool) -> None:
        free_at_s = 0.0
        with suppress(OSError), sink:
            for came_at_s, data in iter(buffer.get, (0.0, b"")):
                free_at_s = max(free_at_s, came_at_s) + 8 * len(data) / self.bits_per_s
                time.sleep(max(0.0, free_at_s - time.monotonic()))
                if not is_down:
                    self.sent_up += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
