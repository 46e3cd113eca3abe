"""A run's validation sound: stored with it, and turned into what the release gate needs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.silence import SILENCE_RMS
from hw.source import Samples
from training.recipe import AlarmTiming
from training.release_data import StreamData
from training.run import VALIDATION, Run, stored_arrays
from training.sound.augment import Mixer, surroundings_of
from training.sound.clips import Clip, cut_windows
from training.sound.disk import excerpts
from training.sound.noise import NoiseStyle, synthetic_noise
from training.sound.sampler import MixSources
from training.sound.settings import SoundSettings
from training.sound.synthesis import from_db
from training.sound.validation_streams import dithered, validation_streams

_MOST_SAMPLES = 80_000_000  # beyond that, pieces from all over the validation sound are kept
_PIECE_WINDOWS = 20
_NOISE_CLIPS = 180
_ROOM_CLIPS = 42
_ROOM_STREAMS = 40
_ROOM_S = 0.8
# Training overdoes synthetic noise on purpose. At that level one invented burst would set the rule's speed.
_INVENTED_NOISE_DB = -6.0
_CALIBRATION_WINDOWS = 200
_EXAMPLES_PER_LABEL = 1500


def save_holdout(path: Path, validation: Sequence[Clip], own_noise: Sequence[Samples], audio_spec: AudioSpec) -> None:
    labels = sorted({clip.label for clip in validation})
    clips = []
    for label in labels:
        whole = [clip for clip in validation if clip.label == label]
        piece_samples = _PIECE_WINDOWS * audio_spec.window_samples
        kept = excerpts([clip.samples for clip in whole], _MOST_SAMPLES // len(labels), piece_samples)
        audible = [(index, part) for index, part in kept if np.std(part) >= SILENCE_RMS]
        clips += [replace(whole[index], samples=part) for index, part in audible or kept]
    sounds = [*(clip.samples for clip in clips), *own_noise]
    ends = np.cumsum([len(sound) for sound in sounds])
    samples = np.empty(ends[-1], np.float32)
    for sound, end in zip(sounds, ends, strict=True):
        samples[end - len(sound) : end] = sound
    np.savez(
        path,
        samples=samples,
        ends=ends,
        groups=np.unique([clip.group for clip in clips], return_inverse=True)[1],
        labels=[clip.label for clip in clips],  # the sounds beyond these are noise
    )


def release_data(
    run: Run, audio_spec: AudioSpec, settings: SoundSettings, timing: AlarmTiming, noise_style: NoiseStyle
) -> StreamData:
    info = run.info
    with stored_arrays(run.folder / VALIDATION) as stored:
        sounds = np.split(stored["samples"], stored["ends"][:-1])
        labels = stored["labels"].tolist()
        groups = stored["groups"].astype(str).tolist()
    clips = [Clip(*fields) for fields in zip(sounds, labels, groups, strict=False)]
    evidence_s = np.array(info.figures["evidence_s"])  # between the labels that were recorded
    normal = [index for index, label in enumerate(info.labels[: len(evidence_s)]) if label in info.normal]
    rng = np.random.default_rng([settings.seed, 1])  # other noise than the run was trained with
    invented = synthetic_noise(rng, audio_spec.rate_hz, _NOISE_CLIPS, noise_style)
    noises = ([clip * from_db(_INVENTED_NOISE_DB) for clip in invented], sounds[len(labels) :])
    brief_labels = [info.labels.index(label) for label in info.normal_for_s]
    sources = MixSources(clips, normal, noises, evidence_s, brief=brief_labels)
    # A few extreme windows would stretch the int8 ranges, and cost the ordinary ones their precision.
    ordinary = settings.model_copy(update={"regrown_share": 0.0, "elsewhere_share": 0.0})
    mixer = Mixer(sources, audio_spec, ordinary, rng)
    rooms = []
    if len(info.labels) > len(evidence_s):  # a run of format 1 has not learnt NO_MACHINE
        surroundings = surroundings_of(
            sources, noises[1], audio_spec, settings, rng.spawn(1)[0], _ROOM_CLIPS, invented=info.invented
        )
        rooms = [surroundings.stream(audio_spec.window_s + timing.confirm_s + _ROOM_S) for _ in range(_ROOM_STREAMS)]
    length = audio_spec.window_samples
    # An invented fault may repeat its sound, and the gate takes the examples to be independent.
    distinct_clips = [
        replace(clip, samples=clip.samples[:length]) if info.invented and clip.label not in normal else clip
        for clip in clips
    ]
    examples, truth = cut_windows(distinct_clips, length, length, _EXAMPLES_PER_LABEL)
    extremes = {
        "silence": np.zeros(length),
        "full scale": np.where(np.arange(length) // 32 % 2, 1.0, -1.0),
        "a stuck value": np.ones(length),
        "noise": rng.uniform(-1, 1, length),
    }
    return StreamData(
        calibration=mixer.windows(_CALIBRATION_WINDOWS)[0],
        examples=examples,
        truth=truth,
        extremes={name: window.astype(np.float32) for name, window in extremes.items()},
        streams=validation_streams(
            mixer.sampler, audio_spec, info.labels, settings.onsets, timing.confirm_s, settings.gain_db
        ),
        distinct_normal_s=sum(len(clip.samples) for clip in clips if clip.label in normal) / audio_spec.rate_hz,
        timing=timing,
        rooms=rooms,
        as_sensor_input=dithered,
    )
