"""Many devices on one machine. Each has the real service, slots, self-test and monitor.

What is simulated: a thread stands in for their real-time processes and feeds each one slowed-down sound, and
only two self-tests run at a time.
"""

import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing.synchronize import Semaphore
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from edge_app.apps.scalpel.application import Scalpel
from edge_app.config.device import load_config
from edge_app.core.monitor import Monitor
from edge_app.core.pipeline import Pipeline
from edge_app.ipc.messages import ModelUpdate
from edge_app.ipc.sender import Reporter
from edge_app.offline import dry_run
from edge_app.realtime.live_monitor import LiveMonitor
from edge_app.service.loop import Service, open_outbox
from edge_app.service.updates import updater
from edge_app.service.updates.model_manager import ModelManager, News
from edgewarden.demo.broker import HOST
from firmware.bundle import Bundle
from hw.source import SoundBlock
from tests.support.throttle import Relay
from training.scalpel import simulator

_DEVICES_PER_PROCESS = 50  # paho's select() takes no descriptor above 1023
_ROUND_S_PER_DEVICE = 0.003


def make_device(folder: Path, bundle: Bundle, public_key: Path, port: int, probation_s: float) -> Path:
    """Named as its folder."""
    folder.mkdir(parents=True)
    path = folder / "device.toml"
    path.write_text(
        f'device = "{folder.name}"\nstate_dir = "state"\ntrusted_keys = ["{public_key}"]\nprobation_s = {probation_s}\n'
        f'monitor = [{{ name = "cut", source = "file:none" }}]\nmqtt.url = "mqtt://{HOST}:{port}"\n'
    )
    config = load_config(path)
    config.slots(config.monitor[0]).install(bundle)
    return path


@contextmanager
def running(configs: Sequence[Path]) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    self_tests = context.Semaphore(2)
    round_s = max(0.03, _ROUND_S_PER_DEVICE * len(configs))
    processes = [
        context.Process(target=_run, args=(configs[first : first + _DEVICES_PER_PROCESS], round_s, self_tests))
        for first in range(0, len(configs), _DEVICES_PER_PROCESS)
    ]
    try:
        for process in processes:
            process.start()
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


class _Device:
    def __init__(self, path: Path) -> None:
        config = load_config(path)
        news = SimpleQueue[News]()
        (site,) = config.monitor
        ours, self._link = multiprocessing.Pipe()
        managers = {site.name: ModelManager(config, site, news)}
        monitor = Monitor(managers[site.name].start(), site)
        self.live = LiveMonitor(config.device, site, monitor, Reporter(self._link), lambda: None, dict)

        def serve() -> None:
            Service(config, ours, managers, news, open_outbox(config), lambda _: None).relay(threading.Event())

        threading.Thread(target=serve, daemon=True).start()

    def turn(self, block: SoundBlock) -> None:
        while self._link.poll():
            request = self._link.recv()
            if isinstance(request, ModelUpdate):
                self.live.monitor.offer(Pipeline(request.bundle, self.live.config), request.outcome)
        self.live.take([block], time.monotonic())
        self.live.tick(time.monotonic(), {})


def _run(configs: Sequence[Path], round_s: float, self_tests: Semaphore) -> None:
    def in_turn(bundle: Bundle, threads: int | None) -> dry_run.DryRun:
        with self_tests:
            return dry_run.run_dry(bundle, threads)

    vars(updater)["run_dry"] = in_turn
    devices = [_Device(path) for path in configs]
    scalpel = Scalpel(devices[0].live.monitor.manifest.front_end)
    sound, _ = simulator.record(np.random.default_rng(11), [("stable", 20)])
    hops = scalpel.as_blocks(sound)
    audio_spec = scalpel.audio_spec
    for index in count():
        started_s = time.monotonic()
        block = SoundBlock(hops[index % len(hops)].samples, audio_spec.rate_hz, index * audio_spec.hop_s)
        for device in devices:
            device.turn(block)
        if index * audio_spec.hop_s > audio_spec.window_s:
            time.sleep(max(0.0, started_s + round_s - time.monotonic()))


class BadCable(Relay):
    """Breaks a connection after so many bytes have come down it."""

    def __init__(self, to_port: int, lasts_bytes: int) -> None:
        self._lasts_bytes = lasts_bytes
        self.breaks = 0
        self.carried_bytes = 0
        super().__init__(to_port)

    def _carry(self, source: socket.socket, sink: socket.socket, is_down: bool) -> None:
        left_bytes = self._lasts_bytes
        with suppress(OSError), source:
            while left_bytes > 0 and (data := source.recv(4096)):
                sink.sendall(data)
                if is_down:
                    left_bytes -= len(data)
                    self.carried_bytes += len(data)
            self.breaks += left_bytes <= 0
            sink.shutdown(socket.SHUT_RDWR)
            source.shutdown(socket.SHUT_RDWR)
