"""Draws training windows and validation streams from clips, with changes of state, gain and noise."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edge_app.apps.sound.application import SILENCE_RMS, AudioSpec
from firmware.labels import is_idle
from firmware.manifest import Record
from hw.source import Samples, SoundBlock
from training.alarm_scoring import CLEAR_WITHIN_S, spans_of
from training.recipe import LabelledStream
from training.sound.clips import Clip
from training.sound.disk import Sound
from training.sound.no_machine import MachineSound, Surroundings
from training.sound.spectra import regrown
from training.sound.synthesis import converter_noise, from_db

_STEP_DB = 1.5  # how much a change of state may add to the recorded difference in level
_MAX_FADE_S = 0.004
_SAME_RECORDING_SHARE = 0.7  # a real change keeps its tool and its microphone
_SNR_RANGE_DB = 20.0
_ONSET_BIAS = 0.4  # faults are spliced this much more often than `splice_share`, normal labels this much less
_ONSET_SHARE = 0.7
_INTRUSION_S = 0.04
_SWITCHED_ON_SHARE = 0.4
_INTRUSION_DB = (0, 16)  # above the loudest steady noise, in the window's last moments
_INTRUSION_WHOLE_DB = 6.0  # and at most this over the whole window
_DROPOUT_SHARE = 0.02
_MAX_DROPOUT_S = 0.02  # the front end recognizes longer silence by itself
_ONSETS_PER_STREAM = 5
_MAX_COLOUR_KNOTS = 12
_COLOUR_TAPS = 32
_FAINTEST_DB = -78.0
_TALK_DB = (-10.0, 12.0)  # against the machine, which is then still heard between the words and beside the formants
_COMPARED_WINDOWS, _COMPARED_S = 800, 0.5
_AT_REST_DB = 15.0  # below the quietest normal sound
_SPARED_BRIEF_SHARE = 0.5
_TOO_LOUD_SHARE = 0.12  # of invented faults
_BURST_S = 0.1  # a loud sound that is briefer than this may be a bang
_SWITCHED_SHARE = 0.12  # of windows: the machine stops in those of no machine, and starts in a third as many others
_STARTED_SHARE = 0.6  # of a window: what it takes to tell a machine that has started from a hiss or a clatter


class Augmentation(Record):
    splice_share: float = Field(
        0.5, ge=0, le=1, description="The share of windows that are spliced from two states, to teach a quick reaction."
    )
    noise_share: float = Field(0.7, ge=0, le=1, description="The share of windows with noise mixed in.")
    min_snr_db: float = Field(
        10.0,
        ge=-20,
        le=30,
        description="The lowest signal-to-noise ratio of that noise; it is drawn up to 20 dB higher.",
    )
    gain_db: float = Field(12.0, ge=0, le=40, description="The most random gain, up or down.")
    sudden_share: float = Field(
        0.8,
        ge=0,
        le=1,
        description="The share of the noise that peaks as a window ends. It is the same for every label.",
    )
    least_normal_share: float = Field(
        0.0, ge=0, le=0.9, description="Normal labels are drawn more often, until they have this share of the windows."
    )
    colour_db: float = Field(0.0, ge=0, le=12, description="The most spread of a random frequency response.")
    no_machine_share: float = Field(
        0.0, ge=0, le=0.5, description="The share of windows with talk, clatter or room noise, and no machine."
    )
    clearance_db: float = Field(
        1.5, ge=0, le=10, description="The least RMS distance of such a window's spectrum from the machine's spectra."
    )
    talk_share: float = Field(
        0.0, ge=0, le=1, description="The share of windows that are heard under loud talk or a whine."
    )
    regrown_share: float = Field(
        0.0, ge=0, le=1, description="The share of fault windows in which the fault is made stronger or weaker."
    )
    elsewhere_share: float = Field(
        0.0, ge=0, le=1, description="The share of windows that are heard at any level, as through another sensor."
    )
    elsewhere_colour_db: float = Field(
        4.0, ge=0, le=12, description="The spread of that other sensor's frequency response."
    )
    loudest_db: float = Field(
        -8.0, ge=-40, le=20, description="The highest level of those windows in dBFS, before they are clipped."
    )


@dataclass(frozen=True)
class MixSources:
    """What windows and streams are made from."""

    clips: Sequence[Clip]
    normal: Sequence[int]
    noises: Sequence[Sequence[Samples]]  # collections that are drawn from equally often
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened
    surroundings: Surroundings | None = None  # with these, NO_MACHINE is one more label, after the clips' own
    brief: Sequence[int] = ()  # the normal labels that are so only for a while


class Mixer:
    def __init__(
        self, sources: MixSources, audio_spec: AudioSpec, settings: Augmentation, rng: np.random.Generator
    ) -> None:
        self._evidence_s, self._audio_spec, self._settings, self._rng = sources.evidence_s, audio_spec, settings, rng
        self._label_count, self._normal = len(sources.evidence_s), list(sources.normal)
        # By label and group, and under None for all of a label's groups.
        self._clips: dict[tuple[int, str | None], list[Clip]] = defaultdict(list)
        for clip in sources.clips:
            self._clips[clip.label, clip.group].append(clip)
            self._clips[clip.label, None].append(clip)
        self._ends = {key: np.cumsum([len(clip.samples) for clip in clips]) for key, clips in self._clips.items()}
        self._rms = {
            key: max(SILENCE_RMS, float(np.median([clip.rms for clip in clips]))) for key, clips in self._clips.items()
        }
        self._noises = [collection for collection in sources.noises if collection]
        self._surroundings = sources.surroundings
        self._lasting = [label for label in self._normal if label not in sources.brief]

    def windows(self, count: int) -> tuple[Samples, NDArray[np.int64]]:
        """Every label is equally likely, however much of it was recorded, unless normal ones would be too rare."""
        labels = self._rng.integers(self._label_count, size=count)
        share = len(self._normal) / self._label_count
        if (lacking := self._settings.least_normal_share - share) > 0:
            labels = np.where(
                self._rng.random(count) < lacking / (1 - share), self._rng.choice(self._normal, count), labels
            )
        if brief := [label for label in self._normal if label not in self._lasting]:
            # They hide faults, so where one could be either it should be taken for the fault.
            is_spared = np.isin(labels, brief) & (self._rng.random(count) < _SPARED_BRIEF_SHARE)
            labels = np.where(is_spared, self._rng.choice(self._lasting, count), labels)
        if self._surroundings:
            labels[self._rng.random(count) < self._settings.no_machine_share] = self._label_count
        return np.stack([self._window(int(label)) for label in labels]), labels

    def streams(self, labels: Sequence[str], onsets: int, confirm_s: float = 0.0) -> list[LabelledStream]:
        """Normal work broken by faults. The sound is made as it is read, and can be read once."""
        normals = self._normal
        faults = [index for index in range(self._label_count) if index not in normals]
        # A fault is quicker to tell from an idle machine, which would flatter the reaction.
        at_work = [label for label in normals if not is_idle(labels[label])] or normals
        onsets = max(onsets, len(faults))
        calm_s = max(CLEAR_WITHIN_S, self._audio_spec.window_s) + confirm_s  # long enough for a false alarm
        streams = []
        for first in range(0, onsets, _ONSETS_PER_STREAM):
            plan: list[tuple[int, float]] = []
            for onset in range(first, min(onsets, first + _ONSETS_PER_STREAM)):
                fault = faults[onset % len(faults)]
                plan += [
                    (self._rng.choice(among), calm_s * self._rng.uniform(0.8, 1.4)) for among in (normals, at_work)
                ]
                # Weak evidence is given time to add up.
                plan.append((fault, np.clip(15 * self._evidence_s[normals, fault].max(), 0.5, 3.0) + 1.5 * confirm_s))
            pieces = [(label, round(seconds * self._audio_spec.rate_hz)) for label, seconds in plan]
            spans = spans_of([(labels[label], seconds) for label, seconds in plan], self._audio_spec.rate_hz)
            streams.append(LabelledStream(self._blocks(pieces), spans))
        return streams

    def _blocks(self, pieces: list[tuple[int, int]]) -> Iterator[SoundBlock]:
        gain, position, group = self._gain(self._settings.gain_db), 0, None
        for label, length in pieces:
            sound, group = self._draw(label, length, group)
            sound /= self._loudness(label, group)
            sound = self._with_noise(sound, float(sound.std()), intrude=False) * gain
            yield SoundBlock(sound[:, None], self._audio_spec.rate_hz, position / self._audio_spec.rate_hz)
            position += length

    def _window(self, label: int) -> Samples:
        rng, length, surroundings = self._rng, self._audio_spec.window_samples, self._surroundings
        if surroundings and label == self._label_count:
            sound = surroundings.scene(length)
            if rng.random() < _SWITCHED_SHARE:
                self._stop_machine(sound)
            return sound
        if surroundings and surroundings.has_ceiling and label not in self._normal and rng.random() < _TOO_LOUD_SHARE:
            return surroundings.too_loud(length)  # or its spectrum, and not its level, would make a sound no machine
        sound = self._coloured(self._machine(label), self._settings.colour_db)
        if self._happens(self._settings.elsewhere_share):
            sound = self._elsewhere(sound)
        else:
            sound = sound * self._gain(self._settings.gain_db)
        if surroundings and rng.random() < _SWITCHED_SHARE / 3:
            started = int(length * rng.uniform(0, 1 - _STARTED_SHARE))
            sound[:started] = surroundings.scene(length)[:started]
        return sound

    def _stop_machine(self, scene: Samples) -> None:
        """Let the scene begin with a machine, which ends soon enough to tell."""
        label = int(self._rng.integers(self._label_count))
        quiet_samples = max(self._evidence_s[label, self._normal].min(), _BURST_S / 2) * self._audio_spec.rate_hz
        if (latest := len(scene) - int(quiet_samples)) > 0:
            machine = self._draw(label, int(self._rng.integers(latest)) + 1, None)[0] * self._gain(6)
            if machine.std() > 2 * scene.std():  # a louder scene could hide a machine that goes on
                scene[: len(machine)] += machine

    def _elsewhere(self, sound: Samples) -> Samples:
        """At any gain, so that neither a faint nor a clipped machine is taken for none."""
        sound = self._coloured(sound, self._settings.elsewhere_colour_db)
        level = from_db(self._rng.uniform(_FAINTEST_DB, self._settings.loudest_db))
        sound = sound * np.float32(level / max(float(sound.std()), SILENCE_RMS))
        return (sound + converter_noise(self._rng, len(sound))).clip(-1, 1)

    def _machine(self, label: int) -> Samples:
        """Most of the effort goes where the alarm is hardest to get right: the start of a fault, and noise like it."""
        rng, length, rate_hz = self._rng, self._audio_spec.window_samples, self._audio_spec.rate_hz
        is_normal = label in self._normal
        sound, group = self._draw(label, length, None)
        is_regrown = not is_normal and self._happens(self._settings.regrown_share)
        if is_regrown:
            sound = self._regrown(sound, group)
        rms = float(sound.std())
        if self._surroundings and self._happens(self._settings.talk_share):
            return sound + self._surroundings.cover(length) * np.float32(rms * from_db(rng.uniform(*_TALK_DB)))
        intrude = rng.random() < self._settings.sudden_share
        if rng.random() < self._settings.splice_share * (1 - _ONSET_BIAS if is_normal else 1 + _ONSET_BIAS):
            is_onset = not is_normal and rng.random() < _ONSET_SHARE
            # The old label may be the same one: then the joint itself is no clue.
            old = int(rng.choice(self._normal) if is_onset else rng.integers(self._label_count))
            shortest = max(self._evidence_s[old, label], _BURST_S if is_regrown else 0) * rate_hz
            if shortest < length / 2:
                # Mostly short, because the first moments of a change decide the reaction time.
                self._splice(sound, old, label, group, int(shortest * (length / shortest) ** (rng.random() ** 2)))
                # A fault that starts behind a loud noise would teach the network to alarm at the noise.
                intrude &= is_normal or old == label
        sound = self._with_noise(sound, rms, intrude)
        if self._settings.noise_share and rng.random() < _DROPOUT_SHARE:
            sound[-int(rng.uniform(0, _MAX_DROPOUT_S) * rate_hz) - 1 :] = 0  # a pulled plug is no fault of the machine
        return sound

    def _regrown(self, fault: Samples, group: str) -> Samples:
        """Against the loudest normal work, which is the machine's and not the room's."""
        heard = [label for label in self._lasting if (label, group) in self._rms]
        near = group if heard else None
        label = max(heard or self._lasting, key=lambda label: self._rms[label, near])
        clips = self._clips[label, near]
        normal = self._excerpt(clips[self._rng.integers(len(clips))].samples, len(fault))
        return regrown(self._rng, fault, np.resize(normal, len(fault)), self._audio_spec)

    def _happens(self, share: float) -> bool:
        return share > 0 and self._rng.random() < share

    def _coloured(self, sound: Samples, colour_db: float) -> Samples:
        """As another sensor in another place would have heard it."""
        if not colour_db:
            return sound
        spread_db = colour_db * self._rng.random()
        knots_db = self._rng.normal(0, spread_db, self._rng.integers(2, _MAX_COLOUR_KNOTS))
        response_db = np.interp(
            np.linspace(0, len(knots_db) - 1, _COLOUR_TAPS // 2 + 1), range(len(knots_db)), knots_db
        )
        taps = np.fft.fftshift(np.fft.irfft(10 ** (response_db / 20)))
        return np.convolve(sound, taps.astype(np.float32), "same")

    def _splice(self, sound: Samples, old: int, new: int, group: str, new_samples: int) -> None:
        change = len(sound) - new_samples
        fade = min(int(self._rng.uniform(0, _MAX_FADE_S) * self._audio_spec.rate_hz), new_samples // 2)
        before, old_group = self._draw(old, change + fade, group)
        if old != new and old not in self._normal and self._happens(self._settings.regrown_share):
            before = self._regrown(before, old_group) if change > _BURST_S * self._audio_spec.rate_hz else before
        if old == new:  # a jump in level alone is never a fault
            before *= self._gain(self._settings.gain_db if self._rng.random() < 0.5 else 0)
        else:
            before *= self._gain(_STEP_DB)
            if old_group != group:  # or a loud recording would drown the start of a quiet one
                before *= self._loudness(new, group) / self._loudness(old, old_group)
        rising = np.arange(fade, dtype=np.float32) / max(fade, 1)
        sound[:change] = before[:change]
        sound[change : change + fade] *= np.sqrt(rising)
        sound[change : change + fade] += before[change:] * np.sqrt(1 - rising)

    def _draw(self, label: int, length: int, near: str | None) -> tuple[Samples, str]:
        """A fresh copy of `length` samples, mostly from the group `near` if that has the label, and its group."""
        if (label, near) not in self._ends or self._rng.random() >= _SAME_RECORDING_SHARE:
            near = None
        parts: list[Samples] = []
        while length > 0 or not parts:
            ends = self._ends[label, near]
            clip = self._clips[label, near][int(ends.searchsorted(self._rng.integers(ends[-1]), side="right"))]
            parts.append(self._excerpt(clip.samples, length))
            length, near = length - len(parts[-1]), clip.group
        return np.concatenate(parts), clip.group

    def _loudness(self, label: int, group: str) -> float:
        """How much louder this group has the label than is usual."""
        return self._rms[label, group] / self._rms[label, None]

    def _with_noise(self, sound: Samples, rms: float, intrude: bool) -> Samples:
        rng = self._rng
        if rng.random() >= self._settings.noise_share:
            return sound
        collection = self._noises[rng.integers(len(self._noises))]
        clip = collection[int(rng.integers(len(collection)))]
        loudest = rms * from_db(-self._settings.min_snr_db)
        if intrude:
            return sound + self._intrusion(clip, len(sound), loudest)
        noise = np.resize(self._excerpt(clip, len(sound)), len(sound))
        return sound + noise * np.float32(loudest * from_db(-_SNR_RANGE_DB * rng.random() ** 2))

    def _intrusion(self, clip: Samples, length: int, steady_rms: float) -> Samples:
        """Noise that is loud just before the window ends, where it could be taken for a change of state."""
        rng = self._rng
        candidates = rng.integers(len(clip), size=64)
        loud = int(candidates[np.abs(clip[candidates]).argmax()])
        since = int(rng.uniform(0, _INTRUSION_S) * self._audio_spec.rate_hz)
        noise = clip.take(np.arange(loud + since - length, loud + since), mode="wrap")
        if rng.random() < _SWITCHED_ON_SHARE:
            noise[: max(0, length - since)] = 0
        # A sneeze is far louder than its clip's mean, but only briefly.
        newest_rms, whole_rms = noise[-round(_INTRUSION_S / 2 * self._audio_spec.rate_hz) :].std(), noise.std()
        excess = max(newest_rms / from_db(rng.uniform(*_INTRUSION_DB)), whole_rms / from_db(_INTRUSION_WHOLE_DB), 0.1)
        return noise * np.float32(steady_rms / excess)

    def _excerpt(self, samples: Sound, length: int) -> Samples:
        start = self._rng.integers(max(0, len(samples) - length) + 1)
        return np.asarray(samples[start : start + length])

    def _gain(self, range_db: float) -> np.float32:
        return np.float32(from_db(self._rng.uniform(-range_db, range_db)))


def surroundings_of(
    sources: MixSources,
    own_noise: Sequence[Samples],
    audio_spec: AudioSpec,
    settings: Augmentation,
    rng: np.random.Generator,
    clips: int,
    *,
    invented: bool,
    faults: Sequence[Clip] = (),
) -> Surroundings:
    """Rooms that keep clear of the material's sound. With `invented` faults, they are fainter than it too."""
    plain = settings.model_copy(update={"splice_share": 0, "noise_share": 0, "elsewhere_share": 0})
    brief = replace(audio_spec, window_samples=min(audio_spec.window_samples, round(_COMPARED_S * audio_spec.rate_hz)))
    windows, _ = Mixer(sources, brief, plain, rng).windows(_COMPARED_WINDOWS)
    above_db = np.inf
    if invented:
        by_label = ([clip.rms for clip in sources.clips if clip.label == label] for label in sources.normal)
        above_db = 20 * np.log10(min(np.median(levels) for levels in by_label)) - _AT_REST_DB
    return Surroundings(
        rng, audio_spec, clips, own_noise, MachineSound(windows, settings.clearance_db, faults, above_db)
    )
