"""Which sound goes to training and which to validation, over several sets and with invented faults."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from edge_app.apps.sound.application import AudioSpec
from training.folders import is_collected
from training.run import Source
from training.sound import data_warnings
from training.sound.clips import Clip
from training.sound.unusual import invent
from training.sources import repeats

_VALIDATION_SHARE = 0.2
_MIN_TRAINING_SHARE = 0.4
_INVENTED_TRAINING_CLIPS = 5000
_INVENTED_VALIDATION_CLIPS = 120
_MOST_REPEATS = 10_000


@dataclass(frozen=True)
class Split:
    """The clips to train on, and those that are held out for validation."""

    training: list[Clip]
    validation: list[Clip]
    by_time: list[int]  # the labels that had no recording to spare


def split_sets(
    sources: Sequence[Source],
    sets: Sequence[list[Clip]],
    labels: Sequence[str],
    audio_spec: AudioSpec,
    rng: np.random.Generator,
) -> tuple[Split, list[str]]:
    """The split, and warnings about the data.

    Each set is split by itself, so that with the same seed an earlier run's validation sound stays out of training.
    """
    everything, remarks = data_warnings.join_duplicates([clip for clips in sets for clip in clips], labels)
    if everything:
        remarks += data_warnings.remarks(everything, labels, audio_spec.rate_hz)
    whole = Split([], [], [])
    unsplit = iter(everything)
    for source, count in zip(sources, map(len, sets), strict=True):
        earlier_groups = {clip.group for clip in whole.training}
        validated = {clip.label for clip in whole.validation}
        clips = list(islice(unsplit, count))
        # A marked alarm is there to be learnt.
        kept_whole = validated if is_collected(source.path) else set()
        part = split_clips([clip for clip in clips if clip.label not in kept_whole], audio_spec.window_samples, rng)
        added = [*part.training, *(clip for clip in clips if clip.label in kept_whole)]
        earlier_samples = _samples_per_label(whole.training)
        added_samples = _samples_per_label(added)
        for clip in added:
            times = repeats(earlier_samples[clip.label], added_samples[clip.label], _MOST_REPEATS)
            whole.training.extend([clip] * times)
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
    """Add synthetic faults with this label to both sides. Any real ones are repeated, so that they still count."""
    for side, count in ((split.training, _INVENTED_TRAINING_CLIPS), (split.validation, _INVENTED_VALIDATION_CLIPS)):
        real = [clip for clip in side if clip.label == label]
        normal = [clip for clip in side if clip.label != label]
        made = invent(normal, label, audio_spec, count, rng, only_clear=side is split.validation)
        times = repeats(_samples_per_label(made)[label], _samples_per_label(real)[label], _MOST_REPEATS)
        side += made + real * (times - 1)


def split_clips(clips: Sequence[Clip], window_samples: int, rng: np.random.Generator) -> Split:
    """Hold out whole groups. A label with none to spare gives the end of its sound instead, after a gap."""
    by_group: dict[str, Counter[int]] = defaultdict(Counter)
    total: Counter[int] = Counter()
    for clip in clips:
        by_group[clip.group][clip.label] += len(clip.samples)
        total[clip.label] += len(clip.samples)
    held: Counter[int] = Counter()
    held_groups = set()
    groups = list(by_group)
    for index in rng.permutation(len(groups)):
        sizes = by_group[groups[index]].items()
        needed = any(
            not held[label] or held[label] + size / 2 < _VALIDATION_SHARE * total[label] for label, size in sizes
        )
        if needed and all(held[label] + size <= (1 - _MIN_TRAINING_SHARE) * total[label] for label, size in sizes):
            held.update(by_group[groups[index]])
            held_groups.add(groups[index])
    by_time = sorted(label for label in total if not held[label])
    training = [clip for clip in clips if clip.group not in held_groups and clip.label not in by_time]
    validation = [clip for clip in clips if clip.group in held_groups]
    for label in by_time:
        earlier, later = _split_by_time([clip for clip in clips if clip.label == label], window_samples)
        training += earlier
        validation += later
    return Split(training, validation, by_time)


def _split_by_time(clips: list[Clip], window_samples: int) -> tuple[list[Clip], list[Clip]]:
    wanted = max(2 * window_samples, round(_VALIDATION_SHARE * sum(len(clip.samples) for clip in clips)))
    earlier = list(clips)
    later = []
    while earlier and wanted > 0:
        clip = earlier.pop()
        cut = max(0, len(clip.samples) - max(wanted, window_samples))
        later.append(replace(clip, samples=clip.samples[cut:]))
        wanted -= len(clip.samples) - cut
        if cut >= 2 * window_samples:
            earlier.append(replace(clip, samples=clip.samples[: cut - window_samples]))
    return earlier, later
