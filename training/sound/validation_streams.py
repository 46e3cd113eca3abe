"""Streams of normal work broken by faults, spliced from held-out clips. Alarms are fitted and scored on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from edge_app.apps.sound.application import AudioSpec
from firmware.labels import is_idle
from hw.source import SoundBlock
from training.alarm_scoring import CLEAR_WITHIN_S, LabelledStream, spans_of
from training.sound.sampler import Sampler

_ONSETS_PER_STREAM = 5
_DITHER = np.float32(1e-6)  # of each sample

_Script = list[tuple[int, float]]  # labels that follow each other, each with its seconds


def validation_streams(
    sampler: Sampler, audio_spec: AudioSpec, labels: Sequence[str], onsets: int, confirm_s: float, gain_db: float
) -> list[LabelledStream]:
    """Streams with `onsets` faults in all, and at least one of each kind. Each has a gain within `gain_db`."""
    rng = sampler.rng
    evidence_s = sampler.sources.evidence_s
    normal = list(sampler.sources.normal)
    faults = [label for label in range(len(evidence_s)) if label not in normal]
    # A fault is quicker to tell from an idle machine, which would flatter the reaction.
    at_work = [label for label in normal if not is_idle(labels[label])] or normal
    onsets = max(onsets, len(faults))
    calm_s = max(CLEAR_WITHIN_S, audio_spec.window_s) + confirm_s  # long enough for a false alarm
    streams = []
    for first in range(0, onsets, _ONSETS_PER_STREAM):
        script: _Script = []
        for onset in range(first, min(onsets, first + _ONSETS_PER_STREAM)):
            for choices in (normal, at_work):
                script.append((rng.choice(choices), calm_s * rng.uniform(0.8, 1.4)))
            fault = faults[onset % len(faults)]
            adding_up_s = np.clip(15 * evidence_s[normal, fault].max(), 0.5, 3.0)  # weak evidence needs time
            script.append((fault, adding_up_s + 1.5 * confirm_s))
        spans = spans_of([(labels[label], seconds) for label, seconds in script], audio_spec.rate_hz)
        streams.append(LabelledStream(_SplicedSound(sampler, script, audio_spec.rate_hz, gain_db), spans))
    return streams


def dithered(stream: LabelledStream) -> LabelledStream:
    """The stream with noise at -120 dB.

    Splicing may repeat a clip bit for bit, which no sensor does, and a monitor would take that for a stuck sound card.
    """
    return replace(stream, blocks=_DitheredSound(cast(Iterable[SoundBlock], stream.blocks)))


class _DitheredSound:
    def __init__(self, blocks: Iterable[SoundBlock]) -> None:
        self._blocks = blocks

    def __iter__(self) -> Iterator[SoundBlock]:
        rng = np.random.default_rng(0)
        for block in self._blocks:
            gains = 1 + _DITHER * rng.standard_normal(block.samples.shape, np.float32)
            yield SoundBlock(block.samples * gains, block.rate_hz, block.start_s)


class _SplicedSound:
    """Made as it is read, since hours of it would not fit in memory. Every reading gives the sound of the first."""

    def __init__(self, sampler: Sampler, script: _Script, rate_hz: int, gain_db: float) -> None:
        self._sampler = sampler
        self._script = script
        self._rate_hz = rate_hz
        self._gain_db = gain_db
        self._at_first_reading: Sampler | None = None

    def __iter__(self) -> Iterator[SoundBlock]:
        if self._at_first_reading:
            sampler = self._at_first_reading.fork()
        else:
            sampler = self._sampler
            self._at_first_reading = sampler.fork()
        gain = sampler.gain(self._gain_db)
        position = 0
        group = None
        for label, seconds in self._script:
            sound, group = sampler.draw(label, round(seconds * self._rate_hz), group)
            sound /= sampler.loudness(label, group)
            sound = sampler.with_noise(sound, float(sound.std()), is_sudden=False) * gain
            yield SoundBlock(sound[:, None], self._rate_hz, position / self._rate_hz)
            position += len(sound)
