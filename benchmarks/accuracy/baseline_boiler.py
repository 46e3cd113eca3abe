"""Simulated boiler sensors that each learn five minutes under changing load: leaks, quiet hours and muffling.

python -m benchmarks.accuracy.baseline_boiler [MODEL.ewb] [--sensors N] [--quiet-hours N] [--seed N]
"""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.signal import butter, sosfilt

from firmware.bundle import Bundle, read_bundle
from hw.source import Samples
from tests.support.baselines import alarms_in, baseline_of, health_causes, monitor_with, play
from training.alarm_scoring import Span, spans_of
from training.boiler.furnace import BANKS, FAINTEST_LEAK_DB, RATE_HZ, SOOT_BLOWING, record
from training.boiler.simulator import FARTHEST_LABELLED_DB, NO_LEAK

_LEARNT_S = 300
_BEFORE_S = 6
_LEAK_S = 30
_WITHIN_S = 15
_LOUDEST_DB = 25
_RANDOM_LEAKS = 6  # beside one of the faintest and one of the loudest
_SOOT_S = (10, 60)
_SOOT_EVERY_S = 360
_MUFFLINGS = {"1st order, 2 kHz": (1, 2000), "2nd order, 1 kHz": (2, 1000), "4th order, 3 kHz": (4, 3000)}
_WEAKENED_DB = 15


def _cut(sound: Samples, start_s: float, end_s: float) -> Samples:
    return sound[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]


def _quiet_plan(rng: np.random.Generator, quiet_s: float, has_soot: bool) -> list[tuple[str, float]]:
    count = max(1, round(quiet_s / _SOOT_EVERY_S))
    plan = []
    for soot_s in rng.uniform(*_SOOT_S, count):
        half = (NO_LEAK, (quiet_s / count - soot_s) / 2)
        plan += [half, (SOOT_BLOWING if has_soot else NO_LEAK, soot_s), half]
    return plan


class Tally:
    """Counts over all sensors."""

    def __init__(self) -> None:
        self.leaks: list[tuple[float, float, str]] = []  # level, reaction and the first alarm's label
        self.cleared = 0
        self.quiet: Counter[str] = Counter()
        self.sensor_trials: Counter[str] = Counter()

    def try_sensor(self, bundle: Bundle | None, rng: np.random.Generator, quiet_s: float) -> None:
        levels_db = [FAINTEST_LEAK_DB, _LOUDEST_DB, *rng.uniform(FAINTEST_LEAK_DB, _LOUDEST_DB, _RANDOM_LEAKS)]
        leaks = [piece for bank in rng.choice(BANKS, len(levels_db)) for piece in ((NO_LEAK, 8), (bank, _LEAK_S))]
        spans = spans_of([(NO_LEAK, _LEARNT_S), *_quiet_plan(rng, quiet_s, bundle is not None), *leaks], RATE_HZ)
        sound = record(rng, spans, [rng.uniform(0, FARTHEST_LABELLED_DB)], leaks_db=levels_db)[:, 0]
        baseline = baseline_of([_cut(sound, 0, _LEARNT_S)], RATE_HZ)
        monitor = monitor_with(baseline, bundle)

        events = play(monitor, _cut(sound, _LEARNT_S, _LEARNT_S + quiet_s), RATE_HZ)
        self.quiet.update(f"alarm {event.label}" for event in alarms_in(events))
        self.quiet.update(f"health {cause}" for cause in health_causes(events))
        self.quiet.update(event.kind for event in events if event.kind == "drift")

        leak_spans: list[Span] = [span for span in spans if span.label in BANKS]
        for span, level_db in zip(leak_spans, levels_db, strict=True):
            monitor.reset()
            events = play(monitor, _cut(sound, span.start_s - _BEFORE_S, span.end_s), RATE_HZ)
            first = next((event for event in alarms_in(events) if event.at_s > _BEFORE_S), None)
            self.leaks.append(
                (level_db, first.at_s - _BEFORE_S, first.label or "") if first else (level_db, np.inf, "")
            )
            self.cleared += any(event.kind == "clear" for event in events)

        normal = _cut(sound, _LEARNT_S, _LEARNT_S + _BEFORE_S + _WITHIN_S)
        changed = {name: sosfilt(butter(*low, fs=RATE_HZ, output="sos"), normal) for name, low in _MUFFLINGS.items()}
        changed[f"{_WEAKENED_DB} dB weaker"] = normal * 10 ** (-_WEAKENED_DB / 20)
        for name, after in changed.items():
            monitor.reset()
            events = play(monitor, np.r_[normal[: _BEFORE_S * RATE_HZ], after[_BEFORE_S * RATE_HZ :]], RATE_HZ)
            self.sensor_trials[f"{name}: {monitor.health.cause}{', and an alarm' if alarms_in(events) else ''}"] += 1

    def figures(self) -> dict[str, object]:
        reactions_s = np.array([reaction_s for _, reaction_s, _ in self.leaks])
        in_time_s = reactions_s[reactions_s <= _WITHIN_S]
        return {
            "leaks": len(self.leaks),
            "within_15_s": len(in_time_s),
            "late_or_missed_db": [
                round(level_db, 1) for level_db, reaction_s, _ in self.leaks if reaction_s > _WITHIN_S
            ],
            "first_as_unusual": sum(label == "unusual" for *_, label in self.leaks),
            "reaction_s": {f"p{share}": round(float(np.percentile(in_time_s, share)), 1) for share in (50, 95, 100)},
            "cleared_during_the_leak": self.cleared,
            "in_quiet_hours": dict(self.quiet),
            "changed_sensors": dict(sorted(self.sensor_trials.items())),
        }


def main(
    model: Annotated[Path | None, typer.Argument()] = None, sensors: int = 50, quiet_hours: float = 10, seed: int = 1902
) -> None:
    """Without a model there is no soot blowing, which only a model can tell from a leak."""
    bundle = read_bundle(model) if model else None
    tally = Tally()
    for rng in np.random.default_rng(seed).spawn(sensors):
        tally.try_sensor(bundle, rng, 3600 * quiet_hours / sensors)
    print(json.dumps(tally.figures(), indent=1))


if __name__ == "__main__":
    typer.run(main)
