"""One monitor's baseline on disk, and the statistics of its latest `unusual` alarms."""

import io
import logging
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_app.core.baseline.observer import Observations
from edge_app.core.baseline.record import SUFFIX, Baseline, read_baseline
from edge_app.service.storage.archive import keep_newest
from firmware.atomic import remove_leftovers, write_file
from firmware.errors import FirmwareError
from hw.errors import InputError

FOLDER = "baselines"
KEPT_STRETCHES = 50
_COPIES = (f"current{SUFFIX}", f"spare{SUFFIX}")
log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    """What was found on the disk."""

    baseline: Baseline | None
    damaged_copies: int


class StoredBaseline:
    """It is written twice, each time whole or not at all, so neither a power cut nor one damaged file loses it."""

    def __init__(self, state_dir: Path, monitor: str) -> None:
        self._folder = state_dir / FOLDER / monitor
        self._stretch_folder = self._folder / "unusual"

    def load(self) -> Loaded:
        intact = []
        damaged_copies = 0
        for name in _COPIES:
            try:
                intact.append(read_baseline(self._folder / name))
            except FileNotFoundError:
                continue
            except (InputError, OSError) as error:
                log.error("%s", error)
                damaged_copies += 1
        return Loaded(intact[0] if intact else None, damaged_copies)

    def load_and_mend(self) -> Loaded:
        """For the one process that holds the state folder. Copies that differ are made alike."""
        loaded = self.load()
        with suppress(OSError, FirmwareError):
            for folder in (self._folder, self._stretch_folder):
                remove_leftovers(folder)
            paths = [self._folder / name for name in _COPIES]
            is_whole = all(path.is_file() for path in paths) and len({path.read_bytes() for path in paths}) == 1
            if loaded.baseline and not is_whole:
                self.save(loaded.baseline)
        return loaded

    def save(self, baseline: Baseline) -> None:
        """If it raises, the stored baseline is as before."""
        current, spare = (self._folder / name for name in _COPIES)
        content = baseline.to_bytes()
        write_file(current, content)
        try:
            write_file(spare, content)
        except (FirmwareError, OSError) as error:  # the next start writes it
            log.warning("%s", error)

    def save_stretch(self, alarm_id: str, observations: Observations) -> None:
        content = io.BytesIO()
        np.savez(content, *(levels_db.astype(np.float16) for levels_db in observations[:3]))
        path = self._stretch_folder / f"{alarm_id}.npz"
        write_file(path, content.getvalue())
        keep_newest([path], KEPT_STRETCHES)

    def stretch(self, alarm_id: str) -> Observations | None:
        """None if it has expired, or is damaged."""
        with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            with np.load(self._stretch_folder / f"{alarm_id}.npz") as arrays:
                steady_db, mean_db, knock_db = (arrays[f"arr_{index}"].astype(np.float32) for index in range(3))
            return Observations(steady_db, mean_db, knock_db)
        return None
