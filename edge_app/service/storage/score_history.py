"""One monitor's scores of the last day, in memory and in a few small files."""

import io
import logging
import threading
import uuid
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from edge_app.core.score_levels import DISTANCE, ITEM, RUN, Scale, Scores
from firmware.atomic import remove_leftovers, write_file
from firmware.errors import FirmwareError

KEPT_S = 24 * 3600.0
SAVED_EVERY_S = 900.0  # which a power cut may lose. Each file is written once, so the card wears little.
MAX_ROWS = 400_000  # a day's distances, and more than as many changes of level
MAX_FILES = 200
_MAX_ROWS_IN_FILE = 20_000
_NO_SCORES = Scores(None, "", np.zeros(0, RUN), np.zeros(0, ITEM), np.zeros(0, DISTANCE))
log = logging.getLogger(__name__)


class ScoreHistory:
    """Any thread may call it, and may have to wait for the disk. Times are Unix times.

    If the scores waver so much that a day's exceed MAX_ROWS, the oldest go early.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._saved: dict[Path, Scores] = {}  # the oldest first
        self._is_loaded = False
        self._next_number = 0
        self._unsaved: list[Scores] = []
        self._unsaved_rows = 0
        self._unsaved_since_s = 0.0
        self._newest = _NO_SCORES

    def add(self, scores: Scores, now_s: float) -> None:
        with self._lock:
            self._load()
            is_other = (scores.scale, scores.baseline) != (self._newest.scale, self._newest.baseline)
            is_due = abs(now_s - self._unsaved_since_s) >= SAVED_EVERY_S or self._unsaved_rows >= _MAX_ROWS_IN_FILE
            if is_other or is_due:
                self._save()
                self._prune(now_s)
                self._unsaved_since_s = now_s
            self._newest = scores
            if scores.row_count:
                self._unsaved.append(scores)
                self._unsaved_rows += scores.row_count

    def last_day(self, now_s: float) -> Scores:
        """Those of the model and the baseline that are in use."""
        with self._lock:
            newest = self._newest
            parts = [*self._saved.values(), *self._unsaved]
        of_model = _joined([part for part in parts if part.scale == newest.scale])
        of_baseline = _joined([part for part in parts if part.baseline == newest.baseline])
        tables = (of_model.runs, of_model.items, of_baseline.distances)
        return Scores(newest.scale, newest.baseline, *(table[table["at_s"] >= now_s - KEPT_S] for table in tables))

    def save(self) -> None:
        with self._lock:
            self._save()

    def _load(self) -> None:
        if self._is_loaded:
            return
        self._is_loaded = True
        with suppress(OSError):
            remove_leftovers(self._folder)
        for path in sorted(self._folder.glob("*.npz")):
            try:
                self._next_number = int(path.name.partition("-")[0]) + 1
                self._saved[path] = _unpacked(path.read_bytes())
            except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                log.warning("%s is damaged (%s); previews go without its scores", path, error)
                _remove(path)

    def _save(self) -> None:
        if not self._unsaved:
            return
        scores = _joined(self._unsaved)
        scores = replace(scores, runs=_merged(scores.runs))
        path = self._folder / f"{self._next_number:010}-{uuid.uuid4().hex[:8]}.npz"
        self._next_number += 1
        self._saved[path] = scores
        self._unsaved = []
        self._unsaved_rows = 0
        try:
            write_file(path, _packed(scores))
        except (OSError, FirmwareError) as error:
            log.warning("%s; these scores will not outlast a restart", error)

    def _prune(self, now_s: float) -> None:
        rows = sum(scores.row_count for scores in self._saved.values())
        for path, scores in list(self._saved.items()):
            is_expired = all((table["at_s"] < now_s - KEPT_S).all() for table in scores.tables)
            if is_expired or rows > MAX_ROWS or len(self._saved) > MAX_FILES:
                rows -= scores.row_count
                del self._saved[path]
                _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _joined(parts: Sequence[Scores]) -> Scores:
    if not parts:
        return _NO_SCORES
    tables = [np.concatenate(same_kind) for same_kind in zip(*(part.tables for part in parts), strict=True)]
    return Scores(parts[0].scale, parts[0].baseline, *tables)


def _merged(runs: np.ndarray) -> np.ndarray:
    """Each report cuts a run in two. This joins them again."""
    if not len(runs):
        return runs
    kinds = runs[["level", "fault"]]
    firsts = np.flatnonzero(np.append(True, kinds[1:] != kinds[:-1]))
    merged: np.ndarray = runs[firsts]
    for column in ("lasted_s", "decisions"):
        merged[column] = np.add.reduceat(runs[column].astype(np.float64), firsts)
    return merged


def _packed(scores: Scores) -> bytes:
    """A zip file, whose checksums show damage."""
    file = io.BytesIO()
    scale = scores.scale.model_dump_json() if scores.scale else ""
    np.savez_compressed(
        file, scale=scale, baseline=scores.baseline, runs=scores.runs, items=scores.items, distances=scores.distances
    )
    return file.getvalue()


def _unpacked(content: bytes) -> Scores:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # Read whole, so that each checksum is checked before NumPy parses anything.
        arrays = {each.name: np.load(io.BytesIO(archive.read(f"{each.name}.npy"))) for each in fields(Scores)}
    scale = Scale.model_validate_json(str(arrays["scale"])) if str(arrays["scale"]) else None
    scores = Scores(scale, str(arrays["baseline"]), arrays["runs"], arrays["items"], arrays["distances"])
    if [table.dtype for table in scores.tables] != [RUN, ITEM, DISTANCE]:
        raise ValueError("its columns are not known")
    return scores
