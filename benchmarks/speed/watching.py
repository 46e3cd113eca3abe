"""Whether `watch` keeps up on a terminal, while made-up devices send a state every second through Mosquitto.

python -m benchmarks.speed.watching [--devices N]
"""

import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import typer

from edge_app.config.broker import Broker
from tests.support.mosquitto import Mosquitto

_SETTLE_S = 5


def main(devices: int = 1000, seconds: int = 60) -> None:
    """In each second, another device is in alarm."""
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        client = Broker(url=broker.url).client()
        client.connect(*Broker(url=broker.url).address)
        client.loop_start()
        screen, terminal = pty.openpty()
        command = (sys.executable, "-m", "edgewarden", "watch", "--broker", broker.url)
        watch = subprocess.Popen(command, stdout=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"})
        os.close(terminal)
        shown: list[tuple[float, str]] = []

        def look() -> None:
            with suppress(OSError):
                while text := os.read(screen, 1 << 16).decode(errors="replace"):
                    shown.append((time.monotonic(), text))

        threading.Thread(target=look, daemon=True).start()
        started_s = time.monotonic()
        raised_at_s = {}
        for second in range(seconds):
            for index in range(devices):
                time.sleep(max(0.0, started_s + second + index / devices - time.monotonic()))
                state = {
                    "label": "stable",
                    "alarm": "normal",
                    "alarm_state": "normal",
                    "health": "ok",
                    "pad": "." * 250,
                }
                if index == second * 37 % devices:
                    state |= {"label": f"fault{second}.", "alarm": "active", "alarm_state": "unacknowledged"}
                    raised_at_s[state["label"]] = time.monotonic()
                client.publish(f"edgewarden/d{index}/cut/state", json.dumps(state), retain=True)
        time.sleep(1)
        watch.kill()
        usage = os.wait4(watch.pid, 0)[2]
    delays_s = [
        next((at_s - since_s for at_s, text in shown if label in text), float("inf"))
        for label, since_s in list(raised_at_s.items())[_SETTLE_S:]
    ]
    titles = re.findall(r"Monitors: (\d+), in alarm: \d+, not ok: (\d+)", "".join(text for _, text in shown))
    figures = {
        "longest_delay_s": round(max(delays_s), 2),
        "fewest_shown": min(int(monitors) for monitors, _ in titles),
        "most_called_stale": max(int(not_ok) for _, not_ok in titles),
        "cores": round((usage.ru_utime + usage.ru_stime) / seconds, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
