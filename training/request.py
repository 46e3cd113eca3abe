"""What the user has asked `train` to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from firmware.labels import label_key
from hw.errors import InputError
from training.checkpoint import Checkpoint
from training.folders import choose_split, collected_normal, fingerprint
from training.labels import spellings
from training.run import Run, Source


def refuse_sound_options(kind: str, **options: object) -> None:
    """Raise InputError if any of these command-line options was given for a `kind` of data that is not sound."""
    given = [name for name, value in options.items() if value]
    if given:
        raise InputError(f"--{given[0].replace('_', '-')} is for sound; leave it out for {kind}")


@dataclass(frozen=True)
class TrainingRequest:
    """The arguments and options of `train`, as a recipe gets them."""

    sources: Sequence[Source]  # the oldest first
    normal: Sequence[str] = ()
    noise: Path | None = None
    init: Run | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    checkpoints: Path | None = None  # a folder
    normal_for_s: Mapping[str, float] = field(default_factory=dict)

    @property
    def data(self) -> Path:
        return self.sources[-1].path

    @property
    def unlabelled(self) -> str | None:
        return self.sources[-1].unlabelled

    def checkpoint(self, stage: str, rng: np.random.Generator) -> Checkpoint | None:
        return Checkpoint(self.checkpoints / f"{stage}.npz", rng, self._data_fingerprint) if self.checkpoints else None

    @property
    def scratch(self) -> Path | None:
        """A folder for large temporary files. It is on the run's own disk, since /tmp may be memory."""
        return self.checkpoints.parent if self.checkpoints else None

    @cached_property
    def _data_fingerprint(self) -> str:
        return fingerprint(choose_split(source.path, "train") for source in self.sources)

    def normal_among(self, labels: Sequence[str], usual: Sequence[str] = ()) -> list[str]:
        """The normal labels: those of `--normal`, those of the `--init` run, and those that crews called harmless."""
        inherited: list[str] = []
        if self.init and (len(self.sources) > 1 or not self.normal):
            inherited += self.init.info.normal
        for source in self.sources:
            inherited += collected_normal(source.path)
        if inherited and not self.normal:  # they add to the usual normal labels, unless the run had one as a fault
            decided = spellings(self.init.info.labels) if self.init else {}
            inherited += [label for label in usual if label not in decided]
        present = spellings(labels)
        return [*self.normal, *(label for label in inherited if label_key(label) in present)]
