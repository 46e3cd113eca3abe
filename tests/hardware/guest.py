"""Runs inside the emulated PC: the real `edgewarden run` on snd-aloop, vivid and gpio-sim.

python -m tests.hardware.guest FOLDER sound|camera
"""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

LINES = ("GPIO17", "GPIO18", "GPIO22", "GPIO23", "GPIO27")
ALARM, HORN, HEARTBEAT, BUTTON, FAULT = LINES
STATE = Path("/run/small/state")
PERIOD_BYTES = 960 * 4


def wait_for(what, condition, within_s=60):
    """The limit is against hangs."""
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s, f"never saw that {what}"
        time.sleep(0.02)
    print(f"saw that {what}", flush=True)


class Chip:
    """Its lines are read and pulled from outside the device, through sysfs."""

    def __init__(self):
        (bank := Path("/sys/kernel/config/gpio-sim/board/bank")).mkdir(parents=True)
        (bank / "num_lines").write_text(str(len(LINES)))
        for offset, name in enumerate(LINES):
            (bank / f"line{offset}").mkdir()
            (bank / f"line{offset}/name").write_text(name)
        (bank.parent / "live").write_text("1")
        names = (path.read_text().strip() for path in (bank.parent / "dev_name", bank / "chip_name"))
        self._folder = Path("/sys/devices/platform", *names)

    def is_high(self, pin):
        return (self._folder / f"sim_gpio{LINES.index(pin)}/value").read_text() == "1\n"

    def pull(self, pin, way):
        (self._folder / f"sim_gpio{LINES.index(pin)}/pull").write_text(f"pull-{way}")

    def edges(self, pin, seconds):
        levels = []
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            levels.append(self.is_high(pin))
            time.sleep(0.02)
        return sum(one != other for one, other in pairwise(levels))


class Device:
    def __init__(self, folder, model, source):
        config = Path("/run/device.toml")
        config.write_text(
            f'device = "pc"\nstate_dir = "{STATE}"\ntrusted_keys = ["{folder}/key.pub"]\nallow_simulated = true\n'
            f'[[monitor]]\nname = "m"\nsource = "{source}"\nalarm_pin = "{ALARM}"\nhorn_pin = "{HORN}"\n'
            f'[gpio]\nfault_pin = "{FAULT}"\nheartbeat_pin = "{HEARTBEAT}"\nack_pin = "{BUTTON}"\n'
            f'active_low = ["{FAULT}"]\n'
        )
        self._command = [sys.executable, "-m", "edgewarden"]
        subprocess.run([*self._command, "flash", f"{folder}/{model}", "--config", config], check=True)
        self.process = subprocess.Popen([*self._command, "run", "--json", "--config", config], stdout=subprocess.PIPE)
        self.events = []
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self):
        for line in self.process.stdout:
            self.events.append(event := json.loads(line))
            print("event", event["at_s"], event["kind"], event.get("label") or event.get("cause"), flush=True)

    @contextmanager
    def expecting(self, **fields):
        seen = len(self.events)
        yield
        wait_for(f"an event had {fields}", lambda: any(fields.items() <= each.items() for each in self.events[seen:]))

    @contextmanager
    def frozen(self):
        pid = int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())
        os.kill(pid, signal.SIGSTOP)
        yield
        os.kill(pid, signal.SIGCONT)


class Player:
    """Opens the loopback first, which leaves the device a card that knows only 48 kHz stereo."""

    def __init__(self, folder):
        import alsaaudio

        self._pcm = alsaaudio.PCM(device="hw:Loopback,0", rate=48_000, channels=2, periodsize=960, periods=16)
        self._sounds = {name: Path(folder, f"{name}.raw").read_bytes() for name in ("stable", "too_fast")}
        self.playing = "stable"
        self._thread = threading.Thread(target=self._play, args=(alsaaudio.ALSAAudioError,), daemon=True)
        self._thread.start()

    def _play(self, unplugged):
        at = 0
        with suppress(unplugged):
            while sound := self._sounds.get(self.playing):
                at = (at + PERIOD_BYTES) % len(sound)
                self._pcm.write(sound[at : at + PERIOD_BYTES])
        self._pcm.close()

    def stop(self):
        self.playing = None
        self._thread.join()


def plug(driver, way):
    """From another process, since unbinding waits until everyone has closed the device."""
    subprocess.run(["sh", "-c", f"echo {driver}.0 > /sys/bus/platform/drivers/{driver}/{way}"], check=True)


def sound(folder, chip):
    player = Player(folder)
    device = Device(folder, "sound.ewb", "alsa:hw:Loopback,1")
    wait_for("the active-low fault line says healthy", lambda: chip.is_high(FAULT), 120)
    assert "rate: 48000" in Path("/proc/asound/Loopback/pcm1c/sub0/hw_params").read_text()
    assert not chip.is_high(ALARM)
    assert chip.edges(HEARTBEAT, 2) >= 3
    player.playing = "too_fast"
    wait_for("sound raised the alarm line and the horn", lambda: chip.is_high(ALARM) and chip.is_high(HORN))
    with device.expecting(kind="ack", by="the button"):
        chip.pull(BUTTON, "up")
        time.sleep(0.15)
        chip.pull(BUTTON, "down")
    wait_for("the button silenced the horn alone", lambda: chip.is_high(ALARM) and not chip.is_high(HORN))

    with device.expecting(cause="device_lost"):
        player.stop()
        plug("snd_aloop", "unbind")
    assert (chip.is_high(ALARM), chip.is_high(FAULT)) == (True, False)
    with device.expecting(kind="clear"), device.expecting(status="ok"), device.frozen():
        plug("snd_aloop", "bind")
        player = Player(folder)  # before the device can choose the format
    assert not chip.is_high(ALARM)

    with device.expecting(cause="overruns"):
        for _ in range(3):
            with device.frozen():
                time.sleep(0.1)
                assert chip.edges(HEARTBEAT, 1.5) == 0
            time.sleep(0.7)
    print("saw that the heartbeat stops while the process is frozen")
    wait_for("it is healthy again after the overruns", lambda: chip.is_high(FAULT))

    for jump_s in (-86_400, 2 * 86_400):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + jump_s)
        assert (chip.edges(HEARTBEAT, 1.6) >= 3, chip.is_high(FAULT)) == (True, True)
    print("saw that jumps of the clock change nothing")

    with device.expecting(cause="disk_full"), (STATE.parent / "filling").open("wb", buffering=0) as filling:
        try:
            while True:
                filling.write(bytes(1 << 16))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    with device.expecting(kind="alarm", evidence=None, time_trusted=False):
        player.playing = "too_fast"
    assert chip.is_high(ALARM)
    device.process.terminate()
    assert device.process.wait() == 0
    from edge_app.service.storage.outbox import Outbox

    assert Outbox(STATE / "outbox.sqlite", 10).notes["alarm/m"]["memory"]["standing"] == ["too_fast"]
    print("saw that an alarm is stored on a full disk")


def camera(folder, chip):
    device = Device(folder, "camera.ewb", "v4l2:/dev/video0")
    wait_for("the camera's frames made it healthy", lambda: chip.is_high(FAULT), 120)
    with device.expecting(cause="device_lost"):
        plug("vivid", "unbind")
    assert not chip.is_high(FAULT)
    with device.expecting(status="ok"):
        plug("vivid", "bind")
    assert chip.is_high(FAULT)
    device.process.terminate()
    assert device.process.wait() == 0


if __name__ == "__main__":
    {"sound": sound, "camera": camera}[sys.argv[2]](sys.argv[1], Chip())
