"""A simulated machine that plays to a fake board's sound card in real time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soxr

from hw.source import Samples
from tests.support.fake_board import FakeBoard
from training.scalpel import simulator
from training.sound.synthesis import shaped_noise, shaped_pulses

RATE_HZ = 48_000
LISTENING_PERIOD = 2400  # what a monitor without a model reads at a time


class SimulatedBlade:
    """`state` chooses among `sounds`: idle, stable, too_fast, and stable beside a pump."""

    def __init__(self, stable_s: float, period_samples: int) -> None:
        """It repeats itself only after `stable_s`."""
        rng = np.random.default_rng(3)
        seconds = {"idle": stable_s / 4, "stable": stable_s, "too_fast": 10}
        whole = soxr.resample(simulator.record(rng, list(seconds.items()))[0], simulator.RATE_HZ, RATE_HZ)
        ends = np.rint(RATE_HZ * np.cumsum([*seconds.values()])).astype(int)
        self.sounds: dict[str, Samples] = dict(zip(seconds, np.split(whole, ends[:-1]), strict=True))
        stable = self.sounds["stable"]
        whine = shaped_pulses(np.full(len(stable), 310.0), RATE_HZ, lambda hz: 1 / (1 + ((hz - 2200) / 900) ** 2))
        rush = shaped_noise(rng, len(stable), RATE_HZ, lambda hz: 1 / (1 + ((hz - 12_000) / 2500) ** 4))
        self.sounds["pump"] = (stable + 0.6 * stable.std() * (whine + rush)).astype(np.float32)
        self.state = "stable"
        self.gain = 1.0
        self.period_samples = period_samples

    @contextmanager
    def playing(self, board: FakeBoard) -> Iterator[None]:
        stopping = threading.Event()
        player = threading.Thread(target=self._play, args=(board, stopping), daemon=True)
        player.start()
        try:
            yield
        finally:
            stopping.set()
            player.join()

    def _play(self, board: FakeBoard, stopping: threading.Event) -> None:
        started_s = time.monotonic()
        position = 0
        while not stopping.is_set():
            piece = self.sounds[self.state].take(np.arange(position, position + self.period_samples), mode="wrap")
            position += len(piece)
            time.sleep(max(0.0, started_s + position / RATE_HZ - time.monotonic()))
            board.offer(self.gain * piece)
