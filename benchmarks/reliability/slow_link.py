"""How late alarms come over a slow link, while eight monitors report and evidence is being fetched.

python -m benchmarks.reliability.slow_link BOILER.ewb [--bits-per-s N] [--no-buffer] [--seconds N]

The real `edgewarden run`, `edgewarden evidence` and Mosquitto. One of the sensors hears simulated leaks.
"""

import base64
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import soundfile
import typer

from benchmarks.speed.many_sensors import write_device
from edge_app.config.broker import Broker
from edgewarden.remote.session import Session
from edgewarden.remote.watch_table import WatchTable
from tests.support.mosquitto import Mosquitto
from tests.support.throttle import Throttle
from training.alarm_scoring import spans_of
from training.boiler.furnace import BANKS, RATE_HZ, record
from training.boiler.simulator import NO_LEAK

_MONITORS = 8
_EVIDENCE_BYTES = 5_600_000
_EVIDENCE_ID = "e" * 32
_SETTLE_S = 15
_WATCHED = ("state", "status")


def main(model: Path, bits_per_s: int = 9600, buffer: bool = True, seconds: int = 240) -> None:
    rng = np.random.default_rng(904)
    plan = [piece for bank in BANKS for piece in ((NO_LEAK, 9.3), (bank, 4))]
    leaky = record(rng, spans_of(plan, RATE_HZ), [0.0])
    calm = record(rng, spans_of([(NO_LEAK, len(leaky) / RATE_HZ)], RATE_HZ), [0.0] * (_MONITORS - 1))
    sound = np.resize(np.hstack([leaky[: len(calm)], calm[: len(leaky)]]), ((seconds + 30) * RATE_HZ, _MONITORS))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(closing(Mosquitto(folder)))
        link = stack.enter_context(closing(Throttle(broker.port, bits_per_s, buffer)))
        session = stack.enter_context(closing(Session(Broker(url=broker.url), ["edgewarden/#"])))
        config = write_device(folder, model, sound, RATE_HZ, False, link.port)
        evidence = folder / "state/evidence/s0"
        evidence.mkdir(parents=True)
        soundfile.write(evidence / f"{_EVIDENCE_ID}.wav", rng.uniform(-1, 1, _EVIDENCE_BYTES // 2), RATE_HZ, "PCM_16")

        def start(*arguments: object) -> None:
            command = [sys.executable, "-m", "edgewarden", *map(str, arguments)]
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)

        start("run", "--config", config)
        next(session.messages(120))
        table = WatchTable()
        for message in session.messages(_SETTLE_S):
            if message.levels[-1] in _WATCHED:
                table.take(message, time.monotonic())
        start("evidence", "bench", _EVIDENCE_ID, "--broker", broker.url, "--out", folder)
        figures = _observe(session, table, seconds) | {"connections": link.connections}
    print(json.dumps(figures))


def _observe(session: Session, table: WatchTable, seconds: int) -> dict[str, float]:
    delays_s = []
    ages_s = []
    pieces = []
    most_stale = 0
    for message in session.messages(seconds):
        kind = message.levels[-1]
        payload = message.payload
        now_s = time.monotonic()
        most_stale = max(most_stale, sum(row.cause in ("stale", "offline") for row in table.rows(now_s)))
        if kind in _WATCHED:
            table.take(message, now_s)
        if kind == "state":
            ages_s.append(now_s - payload["uptime_s"])
        elif kind == "event" and payload["kind"] == "alarm":
            delays_s.append(now_s - payload["uptime_s"])
        elif kind == "evidence":
            pieces.append((now_s, len(base64.b64decode(payload["data"]))))
    return {
        "alarms": len(delays_s),
        "median_delay_s": round(float(np.median(delays_s)), 2),
        "longest_delay_s": round(max(delays_s), 2),
        "oldest_state_s": round(max(ages_s), 2),
        "state_period_s": round(seconds * _MONITORS / len(ages_s), 1),
        "most_called_stale": most_stale,
        "evidence_bytes_per_s": round(sum(size for _, size in pieces[1:]) / (pieces[-1][0] - pieces[0][0])),
    }


if __name__ == "__main__":
    typer.run(main)
