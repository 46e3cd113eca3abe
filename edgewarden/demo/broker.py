"""The demo's own MQTT broker, on loopback."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from amqtt.broker import Broker

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yield the port of a broker that runs until the block ends."""
    for name in ("amqtt", "transitions"):  # they log an ordinary shutdown as an error
        logging.getLogger(name).setLevel(logging.CRITICAL)
    port = free_port()
    started = threading.Event()
    stop = threading.Event()
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def serve() -> None:
        broker = Broker(config)
        await broker.start()
        started.set()
        await asyncio.to_thread(stop.wait)
        await broker.shutdown()

    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(asyncio.run, serve())
        try:
            while not started.wait(0.05):
                if serving.done():
                    serving.result()  # raises what kept it from starting
            yield port
        finally:
            stop.set()
