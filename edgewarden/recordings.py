"""Which recordings a path stands for, in `replay`, in `learn` and in the Python API."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge_app.core.interfaces import FoundRecording
from edge_app.offline.replay import Replayer
from hw.errors import InputError
from hw.file_order import natural_order
from training.folders import visible_files

log = logging.getLogger(__name__)


def recordings_at(path: Path, replayer: Replayer) -> list[FoundRecording]:
    """At least one. If the path is a single recording, as a file or a folder of images is, that one has the path."""
    if not path.is_dir():
        return [replayer.recording_at(path)]
    files = sorted(visible_files(path), key=natural_order)
    found = replayer.find_recordings(path, files)
    if not found:
        manifest = replayer.manifest
        wanted = f"recording that a {manifest.application} model can replay" if manifest else "sound file"
        raise InputError(f"{path}: holds no {wanted}")
    if found[0].path == path:
        _warn_of_left_out(path, files, replayer)
    return found


def _warn_of_left_out(folder: Path, files: Sequence[Path], replayer: Replayer) -> None:
    """One stray image makes a folder of videos play as that image alone, which must not pass for a quiet shift."""
    alone = (found.path for file in files for found in replayer.find_recordings(folder, [file]))
    left_out = [path for path in alone if path != folder]
    if left_out:
        log.warning("%s plays as one recording, which leaves out %d, such as %s", folder, len(left_out), left_out[0])
