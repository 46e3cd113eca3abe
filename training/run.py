"""RUN/: what `train` leaves for `quantize`, which then needs nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from firmware.manifest import InputProfile, Record
from hw.errors import InputError

INFO = "run.json"
WEIGHTS = "network.weights.h5"
REFIT_WEIGHTS = "refit.weights.h5"  # the same network trained on the validation data too, if that was worth it
VALIDATION = "validation.npz"
REPORT = "report.html"


class Source(Record):
    """A data set that a run learns from. `unlabelled` is the label for input that has none."""

    path: Path
    unlabelled: str | None = None


class RunInfo(Record):
    """The contents of run.json."""

    format_version: Literal[1, 2] = 2
    application: str
    data: Literal["real", "simulated"]
    labels: list[str]
    normal: list[str]
    normal_for_s: dict[str, float] = {}
    front_end: dict[str, Any]
    settings: dict[str, Any]
    familiar: dict[str, InputProfile] = {}
    refit: bool = False
    invented: bool = False  # its faults were made from its normal sound
    sources: list[Source] = []
    figures: dict[str, Any] = {}


@dataclass(frozen=True, kw_only=True)
class PreparedSet:
    """The base of every application's checked and split data."""

    labels: list[str]
    normal: list[str]
    simulated: bool
    remarks: list[str]  # warnings about the data, for the report


@contextmanager
def stored_arrays(path: Path) -> Iterator[Mapping[str, NDArray[Any]]]:
    try:
        with np.load(path) as stored:
            yield stored
    except (BadZipFile, ValueError, KeyError, EOFError) as error:
        raise InputError(f"{path}: damaged; copy the run or train again") from error


@dataclass(frozen=True)
class Run:
    """A folder that `train` has written, with its run.json."""

    folder: Path
    info: RunInfo

    @classmethod
    def open(cls, folder: Path) -> "Run":
        for name in (INFO, WEIGHTS, VALIDATION):
            if not (folder / name).is_file():
                raise InputError(f"{folder}: has no {name}; give a folder that `edgewarden train` wrote")
        try:
            return cls(folder, RunInfo.model_validate_json((folder / INFO).read_bytes()))
        except ValidationError as error:
            raise InputError(f"{folder / INFO}: damaged, or from a later release; train again") from error

    @property
    def final_weights(self) -> str:
        return REFIT_WEIGHTS if self.info.refit else WEIGHTS

    @classmethod
    def create(
        cls, folder: Path, application: str, data: PreparedSet, front_end: Record, settings: Record, **facts: Any
    ) -> "Run":
        info = RunInfo(
            application=application,
            data="simulated" if data.simulated else "real",
            labels=data.labels,
            normal=data.normal,
            front_end=front_end.model_dump(),
            settings=settings.model_dump(),
            **facts,
        )
        run = cls(folder, info)
        run.save_info()
        return run

    def save_info(self) -> None:
        (self.folder / INFO).write_text(self.info.model_dump_json(indent=1), encoding="utf-8")
