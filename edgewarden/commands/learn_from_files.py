"""`learn INPUT... --out`: a baseline from recordings."""

import logging
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edge_app.core.baseline.learning import Learning
from edge_app.core.baseline.observer import band_count
from edge_app.core.baseline.record import Baseline, read_baseline
from edge_app.core.interfaces import FoundRecording
from edge_app.core.site import Site
from edge_app.offline.learning import check_bandwidth, learnt_baseline, listen
from edge_app.offline.replay import READ_ERRORS, Replayer
from edge_app.service.baselines import describe_baseline
from edgewarden.commands.outputs import check_baseline_path
from edgewarden.commands.progress import ShowProgress, progress_bar
from edgewarden.commands.text.baselines import describe_contents
from edgewarden.printable import printable
from edgewarden.problems import one_line
from edgewarden.recordings import recordings_at
from edgewarden.units import by_name, counted, duration
from firmware.atomic import write_file
from hw.errors import InputError
from hw.sound_file import SoundFileSource
from training.folders import visible_files

_LONGEST_LINE = 5000
_MOST_NAMED_FOLDERS = 8
log = logging.getLogger(__name__)


class _Sound(NamedTuple):
    recording: FoundRecording
    rate_hz: int
    duration_s: float


def learn_from_files(inputs: Sequence[Path], out: Path, add_to: Path | None, channel: int | None, by: str) -> None:
    check_baseline_path(out)
    old = read_baseline(add_to) if add_to else None
    replayer = Replayer(None, {"learn": Site(channel=channel)})
    recordings = _recordings_in(inputs, replayer)
    sounds = _readable(recordings)
    if old:
        for sound in sounds:
            check_bandwidth(band_count(sound.rate_hz), old, sound.recording.path)
    learning = Learning()
    used = _listen_to(sounds, replayer, learning)
    observations = learning.result()
    baseline = learnt_baseline(observations, old, by)
    write_file(out, baseline.to_bytes())

    files = counted(len(recordings), "file")
    if len(used) < len(recordings):
        files = f"{len(used):,} of {files}"
    lines = [
        f"Added {duration(observations.heard_s)} of sound from {files}." if old else f"Learnt from {files}.",
        f"{out} holds {describe_contents(describe_baseline(baseline))}.",
        *_folder_notes(used),
        *([] if old else _bandwidth_notes(used, baseline)),
        *learning.warnings(),
        f"Next: edgewarden replay {shlex.quote(str(out))} RECORDING",
    ]
    for line in lines:
        print(printable(line, _LONGEST_LINE))


def _recordings_in(inputs: Sequence[Path], replayer: Replayer) -> list[FoundRecording]:
    """Each once, however often it is named."""
    by_file: dict[Path, FoundRecording] = {}
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        found = recordings_at(path, replayer)
        for recording in found:
            by_file.setdefault(recording.path.resolve(), recording)
        others = set(visible_files(path)) - {each.path for each in found} if path.is_dir() else set()
        if others:
            _warn(f"Passed over {counted(len(others), 'file')} without a sound file's suffix, such as {min(others)}")
    return list(by_file.values())


def _readable(recordings: Sequence[FoundRecording]) -> list[_Sound]:
    sounds = []
    for recording in recordings:
        try:
            with closing(recording.open()) as source:
                assert isinstance(source, SoundFileSource)
                sounds.append(_Sound(recording, source.rate_hz, source.duration_s))
        except READ_ERRORS as error:
            if len(recordings) == 1:
                raise
            _warn(f"Left out {one_line(error)}")
    if not sounds:
        raise InputError(f"none of the {len(recordings):,} files can be used, as said above")
    return sounds


def _listen_to(sounds: Sequence[_Sound], replayer: Replayer, learning: Learning) -> list[_Sound]:
    """Returns those that had something to learn from."""
    (monitor,) = replayer.monitors.values()
    used = []
    with progress_bar(len(sounds)) as show_progress:
        for finished, sound in enumerate(sounds):
            path = sound.recording.path
            usable_before_s = learning.usable_s
            on_progress = partial(_show_position, show_progress, finished, sound)
            try:
                with closing(sound.recording.open()) as source:
                    listen(monitor, iter(source.read, None), learning, on_progress=on_progress)
            except READ_ERRORS as error:
                _warn(f"Left out all after {duration(monitor.at_s)} of {one_line(error)}")
            if learning.usable_s > usable_before_s:
                used.append(sound)
            elif len(sounds) > 1:
                flaw = monitor.intake.situation().flaw if monitor.intake else ""
                _warn(f"Left out {path}: none of it is fit to learn from{f' ({flaw})' if flaw else ''}")
    return used


def _show_position(show_progress: ShowProgress, finished: int, sound: _Sound, position_s: float) -> None:
    show_progress(finished, printable(sound.recording.path.name), position_s, sound.duration_s)


def _folder_notes(used: Sequence[_Sound]) -> list[str]:
    """A training set has its faults in folders beside the normal one, and they must not be learnt unnoticed."""
    folders = Counter(sound.recording.path.absolute().parent.name for sound in used)
    if len(folders) == 1:
        return []
    more = ", and more" if len(folders) > _MOST_NAMED_FOLDERS else ""
    return [f"All of these folders count as normal: {by_name(dict(folders.most_common(_MOST_NAMED_FOLDERS)))}{more}."]


def _bandwidth_notes(used: Sequence[_Sound], baseline: Baseline) -> list[str]:
    narrow = [sound for sound in used if band_count(sound.rate_hz) <= baseline.bands]
    if len(narrow) == len(used) or not narrow:
        return []
    return [
        f"It listens no higher because of {counted(len(narrow), 'file')} at {narrow[0].rate_hz} Hz, such as "
        f"{narrow[0].recording.path}. Leave such files out to notice higher sounds too."
    ]


def _warn(text: str) -> None:
    log.warning("%s", printable(text, _LONGEST_LINE))
