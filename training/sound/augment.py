"""Makes training windows from clips, with changes of state, gain, colour and noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.silence import SILENCE_RMS
from firmware.manifest import Record
from hw.source import Samples
from training.sound.clips import Clip
from training.sound.no_machine import MachineSound, Surroundings
from training.sound.sampler import MixSources, Sampler
from training.sound.spectra import regrown
from training.sound.synthesis import converter_noise, from_db

_STEP_DB = 1.5  # how much a change of state may add to the recorded difference in level
_MAX_FADE_S = 0.004
_ONSET_BIAS = 0.4  # faults are spliced this much more often than `splice_share`, normal labels this much less
_ONSET_SHARE = 0.7
_DROPOUT_SHARE = 0.02
_MAX_DROPOUT_S = 0.02  # the front end recognizes longer silence by itself
_MAX_COLOUR_KNOTS = 12
_COLOUR_TAPS = 32
_FAINTEST_DB = -78.0
_TALK_DB = (-10.0, 12.0)  # against the machine, which is then still heard between the words and beside the formants
_COMPARED_WINDOWS = 800
_COMPARED_S = 0.5
_AT_REST_DB = 15.0  # below the quietest normal sound
_SPARED_BRIEF_SHARE = 0.5
_TOO_LOUD_SHARE = 0.12  # of invented faults
_BURST_S = 0.1  # a loud sound that is briefer than this may be a bang
_SWITCHED_SHARE = 0.12  # of windows: the machine stops in those of no machine, and starts in a third as many others
_STARTED_SHARE = 0.6  # of a window: what it takes to tell a machine that has started from a hiss or a clatter


class Augmentation(Record):
    """The `--set` keys that say how training windows are varied."""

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


class Mixer:
    """An endless supply of augmented windows, each with its label."""

    def __init__(
        self, sources: MixSources, audio_spec: AudioSpec, settings: Augmentation, rng: np.random.Generator
    ) -> None:
        self.sampler = Sampler(sources, audio_spec.rate_hz, settings.noise_share, settings.min_snr_db, rng)
        self._evidence_s = sources.evidence_s
        self._audio_spec = audio_spec
        self._settings = settings
        self._rng = rng
        self._label_count = len(sources.evidence_s)
        self._normal = list(sources.normal)
        self._surroundings = sources.surroundings
        self._lasting = [label for label in self._normal if label not in sources.brief]

    def windows(self, count: int) -> tuple[Samples, NDArray[np.int64]]:
        """`count` windows and their labels. Every label is equally likely, unless normal ones would be too rare."""
        labels = self._rng.integers(self._label_count, size=count)
        share = len(self._normal) / self._label_count
        lacking = self._settings.least_normal_share - share
        if lacking > 0:
            labels = np.where(
                self._rng.random(count) < lacking / (1 - share), self._rng.choice(self._normal, count), labels
            )
        brief = [label for label in self._normal if label not in self._lasting]
        if brief:
            # They hide faults, so where one could be either it should be taken for the fault.
            is_spared = np.isin(labels, brief) & (self._rng.random(count) < _SPARED_BRIEF_SHARE)
            labels = np.where(is_spared, self._rng.choice(self._lasting, count), labels)
        if self._surroundings:
            labels[self._rng.random(count) < self._settings.no_machine_share] = self._label_count
        return np.stack([self._window(int(label)) for label in labels]), labels

    def _window(self, label: int) -> Samples:
        rng = self._rng
        length = self._audio_spec.window_samples
        surroundings = self._surroundings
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
            sound = sound * self.sampler.gain(self._settings.gain_db)
        if surroundings and rng.random() < _SWITCHED_SHARE / 3:
            started = int(length * rng.uniform(0, 1 - _STARTED_SHARE))
            sound[:started] = surroundings.scene(length)[:started]
        return sound

    def _stop_machine(self, scene: Samples) -> None:
        """Let the scene begin with a machine, which ends soon enough to tell."""
        label = int(self._rng.integers(self._label_count))
        quiet_samples = max(self._evidence_s[label, self._normal].min(), _BURST_S / 2) * self._audio_spec.rate_hz
        latest = len(scene) - int(quiet_samples)
        if latest > 0:
            machine, _ = self.sampler.draw(label, int(self._rng.integers(latest)) + 1, None)
            machine = machine * self.sampler.gain(6)
            if machine.std() > 2 * scene.std():  # a louder scene could hide a machine that goes on
                scene[: len(machine)] += machine

    def _elsewhere(self, sound: Samples) -> Samples:
        """The sound at any level and through another sensor, so that a faint or clipped machine is still known."""
        sound = self._coloured(sound, self._settings.elsewhere_colour_db)
        level = from_db(self._rng.uniform(_FAINTEST_DB, self._settings.loudest_db))
        sound = sound * np.float32(level / max(float(sound.std()), SILENCE_RMS))
        return (sound + converter_noise(self._rng, len(sound))).clip(-1, 1)

    def _machine(self, label: int) -> Samples:
        """A window of the machine. Many hold the hardest cases: the start of a fault, or noise like it."""
        rng = self._rng
        length = self._audio_spec.window_samples
        rate_hz = self._audio_spec.rate_hz
        is_normal = label in self._normal
        sound, group = self.sampler.draw(label, length, None)
        is_regrown = not is_normal and self._happens(self._settings.regrown_share)
        if is_regrown:
            sound = self._regrown(sound, group)
        rms = float(sound.std())
        if self._surroundings and self._happens(self._settings.talk_share):
            return sound + self._surroundings.cover(length) * np.float32(rms * from_db(rng.uniform(*_TALK_DB)))
        is_sudden = rng.random() < self._settings.sudden_share
        splice_bias = -_ONSET_BIAS if is_normal else _ONSET_BIAS
        if rng.random() < self._settings.splice_share * (1 + splice_bias):
            is_onset = not is_normal and rng.random() < _ONSET_SHARE
            # The old label may be the same one: then the joint itself is no clue.
            old = int(rng.choice(self._normal) if is_onset else rng.integers(self._label_count))
            shortest = max(self._evidence_s[old, label], _BURST_S if is_regrown else 0) * rate_hz
            if shortest < length / 2:
                # Mostly short, because the first moments of a change decide the reaction time.
                new_samples = int(shortest * (length / shortest) ** (rng.random() ** 2))
                self._splice(sound, old, label, group, new_samples)
                # A fault that starts behind a loud noise would teach the network to alarm at the noise.
                is_sudden = is_sudden and (is_normal or old == label)
        sound = self.sampler.with_noise(sound, rms, is_sudden)
        if self._settings.noise_share and rng.random() < _DROPOUT_SHARE:
            sound[-int(rng.uniform(0, _MAX_DROPOUT_S) * rate_hz) - 1 :] = 0  # a pulled plug is no fault of the machine
        return sound

    def _regrown(self, fault: Samples, group: str) -> Samples:
        """The fault made stronger or weaker against the loudest normal work: the machine's, not the room's."""
        normal = self.sampler.draw_loudest(self._lasting, len(fault), group)
        return regrown(self._rng, fault, normal, self._audio_spec)

    def _happens(self, share: float) -> bool:
        return share > 0 and self._rng.random() < share

    def _coloured(self, sound: Samples, colour_db: float) -> Samples:
        """The sound with a random frequency response, as from another sensor in another place."""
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
        """Replace all but the last `new_samples` with sound of the label `old`."""
        change = len(sound) - new_samples
        fade = min(int(self._rng.uniform(0, _MAX_FADE_S) * self._audio_spec.rate_hz), new_samples // 2)
        before, old_group = self.sampler.draw(old, change + fade, group)
        is_regrown = old != new and old not in self._normal and self._happens(self._settings.regrown_share)
        if is_regrown and change > _BURST_S * self._audio_spec.rate_hz:
            before = self._regrown(before, old_group)
        if old == new:  # a jump in level alone is never a fault
            before *= self.sampler.gain(self._settings.gain_db if self._rng.random() < 0.5 else 0)
        else:
            before *= self.sampler.gain(_STEP_DB)
            if old_group != group:  # or a loud recording would drown the start of a quiet one
                before *= self.sampler.loudness(new, group) / self.sampler.loudness(old, old_group)
        rising = np.arange(fade, dtype=np.float32) / max(fade, 1)
        sound[:change] = before[:change]
        sound[change : change + fade] *= np.sqrt(rising)
        sound[change : change + fade] += before[change:] * np.sqrt(1 - rising)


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
    """Rooms that do not sound like the machine. With `invented` faults, they are also fainter than it."""
    plain = settings.model_copy(update={"splice_share": 0, "noise_share": 0, "elsewhere_share": 0})
    compared_samples = min(audio_spec.window_samples, round(_COMPARED_S * audio_spec.rate_hz))
    windows, _ = Mixer(sources, replace(audio_spec, window_samples=compared_samples), plain, rng).windows(
        _COMPARED_WINDOWS
    )
    above_db = np.inf
    if invented:
        by_label = ([clip.rms for clip in sources.clips if clip.label == label] for label in sources.normal)
        above_db = 20 * np.log10(min(np.median(levels) for levels in by_label)) - _AT_REST_DB
    return Surroundings(
        rng, audio_spec, clips, own_noise, MachineSound(windows, settings.clearance_db, faults, above_db)
    )
