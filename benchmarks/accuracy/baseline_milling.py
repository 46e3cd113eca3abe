"""A milling model with a baseline: what is added to real stable cutting, and what must raise nothing.

python -m benchmarks.accuracy.baseline_milling MODEL.ewb MILLING_DIR TALK_DIR [--split train]

The baseline is learnt from `train/stable`. The recordings last only seconds, so they are repeated.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
import typer
from scipy.signal import butter, sosfilt

from firmware.bundle import read_bundle
from tests.support.baselines import alarms_in, baseline_of, health_causes, monitor_with, play
from training.sound.synthesis import Signal, from_db

_LEARNT_S = 60
_BEFORE_S = 6
_AFTER_S = 10
_ADDED_DB = 10 * np.log10(10**0.2 - 1)  # which makes the whole 2 dB louder
_TALK_SNR_DB = 6
_FADE_S = 0.02
_ONSETS = 20


def _repeated(sound: Signal, seconds: float, rate_hz: int) -> Signal:
    """With a cross-fade, since a click at each joint would be a knock."""
    fade = np.sin(np.linspace(0, np.pi / 2, round(_FADE_S * rate_hz)))
    once = sound[: -len(fade)].copy()
    once[: len(fade)] = once[: len(fade)] * fade + sound[-len(fade) :] * fade[::-1]
    return np.resize(once, round(seconds * rate_hz))


def _added(cutting: Signal, sound: Signal, level_db: float) -> Signal:
    return cutting + sound * (from_db(level_db) * cutting.std() / sound.std())


def _faults(stable: Signal, rate_hz: int) -> Iterator[tuple[str, Signal]]:
    cutting = _repeated(stable, _AFTER_S, rate_hz)
    time_s = np.arange(len(cutting)) / rate_hz
    noise = np.random.default_rng(0).standard_normal(len(cutting))
    for per_s, decay_s in ((2, 0.02), (5, 0.005), (12, 0.01)):
        ringing = np.exp(-(time_s % (1 / per_s)) / decay_s)
        yield f"{per_s} knocks a second", _added(cutting, noise * ringing, _ADDED_DB)
        tone = np.sin(2 * np.pi * 700 * time_s)
        yield f"{per_s} thuds a second, at 700 Hz", _added(cutting, tone * ringing, _ADDED_DB)
    for hz in (1000, 3100, 8000):
        yield f"a whine at {hz} Hz", _added(cutting, np.sin(2 * np.pi * hz * time_s), _ADDED_DB)
    hiss = sosfilt(butter(6, 6000, "highpass", fs=rate_hz, output="sos"), noise)
    yield "hiss above 6 kHz", _added(cutting, hiss, _ADDED_DB)
    for speed in (0.85, 1.15):
        yield f"{speed:.0%} of the speed", _repeated(soxr.resample(stable, speed, 1), _AFTER_S, rate_hz)


def _harmless(stable: Signal, idle: Signal, talk: Signal, rate_hz: int) -> Iterator[tuple[str, Signal]]:
    cutting = _repeated(stable, len(talk) / rate_hz, rate_hz)
    yield f"{len(talk) / rate_hz:.0f} s of talk over cutting", _added(cutting, talk[: len(cutting)], -_TALK_SNR_DB)
    yield "idling", _repeated(idle, 3 * _AFTER_S, rate_hz)
    noise = np.random.default_rng(0).standard_normal(3 * _AFTER_S * rate_hz)
    room = sosfilt(butter(1, 300, fs=rate_hz, output="sos"), noise)
    room *= from_db(-30) * stable.std() / room.std()
    yield "a stop, in a quiet room", room
    yield "a stop, with talk", room + talk[: len(room)] * from_db(-_TALK_SNR_DB) * stable.std() / talk.std()
    time_s = np.arange(len(room)) / rate_hz
    speed = np.exp(-time_s / 4)
    yield "running down", room + speed**2 * np.interp(np.cumsum(speed), np.arange(len(cutting)), cutting)


def main(model: Path, milling: Path, talk: Path, split: str = "test") -> None:
    bundle = read_bundle(model)

    def read(folder: str, label: str) -> tuple[Signal, int]:
        sound, rate_hz = soundfile.read(next((milling / folder / label).glob("*.wav")))
        return sound, rate_hz

    learnt, rate_hz = read("train", "stable")
    stable, idle, chatter = (read(split, label)[0] for label in ("stable", "idle", "chatter"))
    speech = [soxr.resample(*soundfile.read(path), rate_hz) for path in sorted(talk.glob("*.flac"))]
    monitor = monitor_with(baseline_of([_repeated(learnt, _LEARNT_S, rate_hz)], rate_hz), bundle)

    def after_cutting(sound: Signal, before_s: float = _BEFORE_S) -> dict[str, object]:
        monitor.reset()
        events = play(monitor, np.r_[_repeated(stable, before_s, rate_hz), sound], rate_hz)
        alarms = [(event.label, round(event.at_s - before_s, 4)) for event in alarms_in(events)]
        return {"alarms": len(alarms), "first": alarms[:3], "health": health_causes(events)}

    for name, sound in (*_faults(stable, rate_hz), *_harmless(stable, idle, np.concatenate(speech), rate_hz)):
        print(name, json.dumps(after_cutting(sound)), flush=True)
    rng = np.random.default_rng(0)
    reactions_ms = []
    for start in rng.integers(len(chatter) - rate_hz // 2, size=_ONSETS):
        monitor.reset()
        before_s = rng.uniform(3, 3.5)
        sound = np.r_[_repeated(stable, before_s, rate_hz), chatter[start : start + rate_hz // 2]]
        named = [event for event in alarms_in(play(monitor, sound, rate_hz)) if event.label == "chatter"]
        reactions_ms.append(round(1000 * (named[0].at_s - before_s), 1) if named else np.inf)
    print("chatter", json.dumps({"onsets": _ONSETS, "longest_reaction_ms": max(reactions_ms)}))


if __name__ == "__main__":
    typer.run(main)
