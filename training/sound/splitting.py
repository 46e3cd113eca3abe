"""Which sound goes to training and which to validation, over several sets and with invented faults."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from edge_app.apps.sound.application import AudioSpec
from training.folders import is_collected
from training.run import Source
from training.sound import data_warnings
from training.sound.clips import Clip, Split, split_clips
from training.sound.unusual import invent
from training.sources import repeats

_INVENTED_CLIPS = 5000, 120  # for training, and for validation
_MOST_REPEATS = 10_000


def split_sets(
    sources: Sequence[Source],
    sets: Sequence[list[Clip]],
    labels: Sequence[str],
    audio_spec: AudioSpec,
    rng: np.random.Generator,
) -> tuple[Split, list[str]]:
    """Each set by itself, so that with the same seed an earlier run's validation sound stays unheard."""
    everything, remarks = data_warnings.join_duplicates([clip for clips in sets for clip in clips], labels)
    remarks += data_warnings.remarks(everything, labels, audio_spec.rate_hz) if everything else []
    whole, unsplit = Split([], [], []), iter(everything)
    for source, count in zip(sources, map(len, sets), strict=True):
        earlier_groups = {clip.group for clip in whole.training}
        validated, clips = {clip.label for clip in whole.validation}, list(islice(unsplit, count))
        # A marked alarm is there to be learnt.
        kept_whole = validated if is_collected(source.path) else set()
        part = split_clips([clip for clip in clips if clip.label not in kept_whole], audio_spec.window_samples, rng)
        added = [*part.training, *(clip for clip in clips if clip.label in kept_whole)]
        earlier_samples, added_samples = _samples_per_label(whole.training), _samples_per_label(added)
        for clip in added:
            whole.training.extend(
                [clip] * repeats(earlier_samples[clip.label], added_samples[clip.label], _MOST_REPEATS)
            )
        whole.validation.extend(
            clip for clip in part.validation if clip.group not in earlier_groups or clip.label not in validated
        )
        whole.by_time.extend(label for label in part.by_time if label not in validated)
    return whole, remarks


def _samples_per_label(clips: Sequence[Clip]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for clip in clips:
        counts[clip.label] += len(clip.samples)
    return counts


def add_invented(split: Split, label: int, audio_spec: AudioSpec, rng: np.random.Generator) -> None:
    for side, count in zip((split.training, split.validation), _INVENTED_CLIPS, strict=True):
        real = [clip for clip in side if clip.label == label]
        normal = [clip for clip in side if clip.label != label]
        made = invent(normal, label, audio_spec, count, rng, only_clear=side is split.validation)
        side += made + real * (
            repeats(_samples_per_label(made)[label], _samples_per_label(real)[label], _MOST_REPEATS) - 1
        )
