"""Runs the real `edgewarden run` without a board: libasound reads a FIFO, and pin writes go to a log."""

import fcntl
import os
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_app.config.device import load_config
from firmware import keys
from firmware.bundle import Bundle, read_bundle
from hw.source import Samples
from tests.support.model_variants import release

STANDINS = Path(__file__).parent / "standins"
_BUFFER_BYTES = 16 << 10


def install(bundle: Bundle, folder: Path, settings: str, version: str = "1", device: str = "bench") -> Path:
    """Write a device.toml with these settings and a new key, and give every monitor the model."""
    private_key, _ = keys.generate(folder / "bench")
    path = folder / "device.toml"
    path.write_text(f'device = "{device}"\ntrusted_keys = ["bench.pub"]\nallow_simulated = true\n{settings}\n')
    config = load_config(path)
    signed = read_bundle(release(bundle, private_key, folder / "bench.ewb", version))
    for monitor in config.monitor:
        config.slots(monitor).install(signed)
    return path


def realtime_pid(device: "subprocess.Popen[str]") -> int:
    return int(_children(device))


def _children(device: "subprocess.Popen[str]") -> str:
    return Path(f"/proc/{device.pid}/task/{device.pid}/children").read_text()


class FakeBoard:
    """A folder with a sound card named `mic`. It grants whatever it is asked for."""

    def __init__(self, folder: Path, has_priority: bool = False) -> None:
        """Priority over other processes is granted only to root."""
        self._niceness = -15 if has_priority else 0
        self._fifo = folder / "mic.fifo"
        self._pin_log = folder / "pins.log"
        os.mkfifo(self._fifo)
        # Held open for reading too, so that libasound neither waits for a writer nor sees the end.
        self._card = os.open(self._fifo, os.O_RDWR)
        self.most_unread_samples = 0  # left over when the next period came: a delay that no step time shows
        alsa_config = folder / "asound.conf"
        alsa_config.write_text(
            f'pcm.mic {{ type file; slave.pcm {{ type null }} file "/dev/null"; infile "{self._fifo}"; format raw }}'
        )
        self.environment = os.environ | {
            "ALSA_CONFIG_PATH": str(alsa_config),
            "PIN_LOG": str(self._pin_log),
            "PYTHONPATH": str(STANDINS),
        }

    @contextmanager
    def device(self, config: Path) -> Iterator["subprocess.Popen[str]"]:
        """The running device, once both its processes run. Its events go to events.jsonl beside its config."""
        command = [sys.executable, "-m", "edgewarden", "run", "--json", "--config", str(config)]
        self._pin_log.unlink(missing_ok=True)
        with (
            (config.parent / "events.jsonl").open("w") as events,
            subprocess.Popen(
                command, env=self.environment, stdout=events, stderr=subprocess.PIPE, text=True
            ) as process,
        ):
            with suppress(PermissionError):  # long before it starts threads, which inherit it
                os.setpriority(os.PRIO_PROCESS, process.pid, self._niceness)
            try:
                while not (self._pin_log.exists() and _children(process)):
                    if process.poll() is not None:
                        raise RuntimeError(process.communicate()[1])
                    time.sleep(0.02)
                yield process
            finally:
                process.terminate()

    def __del__(self) -> None:
        os.close(self._card)

    def play(self, samples: Samples, rate_hz: float, period_samples: int) -> float:
        """Write each period when a card would have finished capturing it. Returns the time of sample 0."""
        pcm = _as_pcm(samples)
        started_s = time.monotonic()
        for end in range(period_samples, len(pcm) + 1, period_samples):
            early_s = started_s + end / rate_hz - time.monotonic()
            if early_s > 0:
                time.sleep(early_s)
            self.most_unread_samples = max(self.most_unread_samples, self._unread_bytes() // pcm.itemsize)
            os.write(self._card, pcm[end - period_samples : end].tobytes())
        return started_s

    def offer(self, period: Samples) -> None:
        """As a card does that nobody may be listening to: what has not been read is lost."""
        unread_bytes = self._unread_bytes()
        if unread_bytes > _BUFFER_BYTES:
            os.read(self._card, unread_bytes)
        os.write(self._card, _as_pcm(period).tobytes())

    def _unread_bytes(self) -> int:
        return int.from_bytes(fcntl.ioctl(self._card, termios.FIONREAD, bytes(4)), sys.byteorder)

    def levels(self, pin: str) -> list[tuple[float, bool]]:
        """Every write to a pin so far, with its monotonic time."""
        rows = [line.split() for line in self._pin_log.read_text().splitlines()]
        return [(float(at_s), level == "1") for at_s, name, level in rows if name == pin]


def _as_pcm(samples: Samples) -> NDArray[np.int16]:
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2")
