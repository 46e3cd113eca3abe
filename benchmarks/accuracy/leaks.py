"""A boiler model on simulated sensors that it has never heard: false alarms, and finding the nearest sensor.

python -m benchmarks.accuracy.leaks MODEL.ewb [--seed N] [--minutes N] [--leaks N]
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import typer
from scipy.ndimage import uniform_filter1d

from edge_app.apps.boiler.application import Boiler
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from edge_app.offline.replay import Replayer
from firmware.bundle import Bundle, read_bundle
from hw.source import SoundBlock
from tests.support.streams import alarm_changes_s
from training.alarm_scoring import AlarmTally, Span, spans_of
from training.boiler.furnace import BANKS, RATE_HZ, SOOT_BLOWING, record
from training.boiler.simulator import FARTHEST_LABELLED_DB, NO_LEAK

_DISTANCES_DB = (0, 4, 10, 25)
_FAINT_BELOW_DB = 6.0


def ordinary_work(bundle: Bundle, rng: np.random.Generator, minutes: int) -> dict[str, object]:
    """A new sensor every minute. Every third minute has 20 s of soot blowing, which nothing suppresses."""
    tally = AlarmTally()
    for minute in range(minutes):
        plan = [(NO_LEAK, 25), (NO_LEAK if minute % 3 else SOOT_BLOWING, 20), (NO_LEAK, 15)]
        sound = record(rng, spans_of(plan, RATE_HZ))[:, 0]
        tally.add([Span(0, 60, NO_LEAK)], [NO_LEAK], alarm_changes_s(bundle, [sound], RATE_HZ))
    return {key: value for key, value in tally.figures().items() if key.startswith(("false", "hours"))}


def locating(bundle: Bundle, rng: np.random.Generator, leaks: int) -> Counter[str]:
    """What the first alarm for each leak says, among four sensors at different distances."""
    counts = Counter(leaks=leaks)
    replayer = Replayer(bundle, {str(channel): Site(channel=channel) for channel in range(len(_DISTANCES_DB))})
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "leak.wav")
        for count in range(leaks):
            bank = BANKS[count % len(BANKS)]
            distances_db = rng.permutation(_DISTANCES_DB).tolist()
            soundfile.write(path, record(rng, spans_of([(NO_LEAK, 8), (bank, 6)], RATE_HZ), distances_db), RATE_HZ)
            steps = replayer.play(replayer.recording_at(path).open())
            if first := next((event for step in steps for event in step.events), None):
                counts["found"] += 1
                counts["right_bank"] += first.label == bank
                counts["nearest_sensor_named"] += first.details["best_sensor"] == str(distances_db.index(0))
    return counts


def by_loudness(bundle: Bundle, rng: np.random.Generator, leaks: int) -> dict[str, dict[str, int]]:
    """How often one window names the bank, by how far the leak raises the eighth of the band that it raises most."""
    monitor = Monitor(bundle)
    boiler = Boiler(bundle.manifest.front_end)
    counts = {name: Counter[str]() for name in ("faint", "clear")}
    for count in range(leaks):
        bank = BANKS[count % len(BANKS)]
        sound = record(rng, spans_of([(NO_LEAK, 1), (bank, 2.4)], RATE_HZ), [rng.uniform(0, FARTHEST_LABELLED_DB)])
        before_db, during_db = (
            np.median(boiler.describe(part).bands_db, 0) for part in np.split(sound[:, 0], [RATE_HZ])
        )
        rise_db = uniform_filter1d(during_db - before_db, len(before_db) // 8).max()
        monitor.reset()
        *_, last = (step.scores_q15 for step in monitor.feed([SoundBlock(sound, RATE_HZ, 0)]))
        is_right = last is not None and bundle.manifest.labels[last.argmax()] == bank
        counts["faint" if rise_db < _FAINT_BELOW_DB else "clear"].update(leaks=1, right=int(is_right))
    return dict(counts)


def main(model: Path, seed: int = 903, minutes: int = 60, leaks: int = 40) -> None:
    bundle = read_bundle(model)
    calm, leaking, single = np.random.default_rng(seed).spawn(3)
    figures = {**ordinary_work(bundle, calm, minutes), **locating(bundle, leaking, leaks)}
    print(json.dumps({**figures, "single_windows": by_loudness(bundle, single, 10 * leaks)}))


if __name__ == "__main__":
    typer.run(main)
