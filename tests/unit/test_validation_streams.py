"""The streams that an alarm rule is fitted on, and then scored on."""

import numpy as np

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.input_stats import is_looped
from training.sound.clips import Clip
from training.sound.sampler import MixSources, Sampler
from training.sound.validation_streams import dithered, validation_streams

AUDIO_SPEC = AudioSpec(rate_hz=8000, top_hz=3000, window_samples=1600, hop_samples=40)


def streams_from_short_clips():
    rng = np.random.default_rng(0)
    clips = [Clip(rng.standard_normal(1600, np.float32), label) for label in (0, 1)]
    sources = MixSources(clips, normal=[0], noises=[], evidence_s=np.full((2, 2), 0.1))
    sampler = Sampler(sources, AUDIO_SPEC.rate_hz, noise_share=0, min_snr_db=10, rng=rng)
    return validation_streams(sampler, AUDIO_SPEC, ["good", "bad"], onsets=10, confirm_s=0, gain_db=6)


def sound_of(stream):
    return np.concatenate([block.samples for block in stream.blocks])


def test_a_stream_gives_the_same_sound_each_time_it_is_read():
    streams = streams_from_short_clips()
    first_readings = [sound_of(stream) for stream in streams]
    assert len(streams) == 2
    for stream, first in zip(streams, first_readings, strict=True):
        assert np.array_equal(sound_of(stream), first)


def test_a_repeated_clip_is_not_taken_for_a_stuck_sound_card():
    stream = streams_from_short_clips()[0]
    assert is_looped(sound_of(stream)[: 3 * 1600])
    assert not is_looped(sound_of(dithered(stream))[: 3 * 1600])
