"""How far a training has come, kept beside its run after each epoch so that the same command goes on from there."""

import io
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from firmware.atomic import write_file

History = dict[str, list[float]]
log = logging.getLogger(__name__)


@dataclass
class Progress:
    """The state of the training loop after an epoch."""

    epoch: int = 0
    is_over: bool = False
    history: History = field(default_factory=dict)
    best_merit: float | None = None
    kept_epoch: int = 0
    kept_weights: list[NDArray[Any]] = field(default_factory=list)
    variables: list[NDArray[Any]] = field(default_factory=list)  # the network's and the optimizer's


@dataclass(frozen=True)
class Checkpoint:
    """The file in which one stage of a training keeps its progress."""

    path: Path
    rng: np.random.Generator  # that draws the batches
    files: str = ""  # a fingerprint of the data

    def save(self, identity: str, progress: Progress) -> None:
        facts = {**vars(progress), "kept_weights": len(progress.kept_weights), "variables": len(progress.variables)}
        about = json.dumps([identity + self.files, self.rng.bit_generator.state, facts])
        stored = io.BytesIO()
        np.savez(stored, *progress.kept_weights, *progress.variables, about=about)
        write_file(self.path, stored.getvalue())

    def resume(self, identity: str) -> Progress:
        """The stored progress if it belongs to this very training, and otherwise a fresh start."""
        try:
            with np.load(self.path) as stored:
                found, rng_state, facts = json.loads(str(stored["about"]))
                arrays = [stored[f"arr_{index}"] for index in range(facts["kept_weights"] + facts["variables"])]
        except FileNotFoundError:
            return Progress()
        except (BadZipFile, ValueError, KeyError, EOFError):
            log.warning("%s is damaged, so training starts afresh", self.path)
            return Progress()
        if found != identity + self.files:
            log.warning("The interrupted training had other data or settings, so this one starts afresh")
            return Progress()
        log.info("Resuming after epoch %d", facts["epoch"])
        self.rng.bit_generator.state = rng_state
        kept = facts["kept_weights"]
        return Progress(**facts | {"kept_weights": arrays[:kept], "variables": arrays[kept:]})


@contextmanager
def checkpoints_beside(run: Path) -> Iterator[Path]:
    """A folder for checkpoints, kept only if the block does not finish. It is hidden, since `run` may lie in DATA."""
    run = run.resolve()
    folder = run.with_name(f".{run.name}.resume")
    try:
        yield folder
    except KeyboardInterrupt:
        if folder.exists():
            log.warning("Interrupted. The same command goes on from the last whole epoch.")
        raise
    shutil.rmtree(folder, ignore_errors=True)
