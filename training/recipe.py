"""What the command line and the release gate ask of an application's training side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from edge_app.apps.vision.detector import Detector
from firmware.bundle import Bundle
from firmware.labels import label_key
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.source import Block
from training.alarm_scoring import Span
from training.checkpoint import Checkpoint
from training.folders import choose_split, collected_normal, fingerprint
from training.images.samples import Sample
from training.labels import spellings
from training.run import Run, Source
from training.weights import Network


def refuse_sound_options(kind: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"--{given[0].replace('_', '-')} is for sound; leave it out for {kind}")


@dataclass(frozen=True)
class TrainingRequest:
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
        return Checkpoint(self.checkpoints / f"{stage}.npz", rng, self._files) if self.checkpoints else None

    @property
    def scratch(self) -> Path | None:
        """For large temporary files: the run's own disk, since /tmp may be memory."""
        return self.checkpoints.parent if self.checkpoints else None

    @cached_property
    def _files(self) -> str:
        return fingerprint(choose_split(source.path, "train") for source in self.sources)

    def normal_among(self, labels: Sequence[str], usual: Sequence[str] = ()) -> list[str]:
        """Those asked for, those of the run whose data is learnt from again, and those that crews called harmless."""
        inherits = self.init and (len(self.sources) > 1 or not self.normal)
        earlier = self.init.info.normal if self.init and inherits else []
        inherited = [*earlier, *(label for source in self.sources for label in collected_normal(source.path))]
        if inherited and not self.normal:  # they add to the usual normal labels, unless the run had one as a fault
            decided = spellings(self.init.info.labels) if self.init else {}
            inherited += [label for label in usual if label not in decided]
        return [*self.normal, *(label for label in inherited if label_key(label) in spellings(labels))]


@dataclass(frozen=True)
class LabelledStream:
    blocks: Iterable[Block]
    spans: Sequence[Span]


@dataclass(frozen=True)
class ReleaseData:
    """A run's held-out data, as raw input for the device's front end."""

    calibration: Any  # a batch that spans the range of inputs
    examples: Any  # a batch whose members share no input
    extremes: Mapping[str, NDArray[Any]]  # inputs that a model must survive, by name


@dataclass(frozen=True)
class AlarmTiming:
    """How quick an application's alarm has to be."""

    reaction_budget_s: float  # at p95, as `replay` counts it
    notice_s: float  # how long the network may take to notice that a fault has ended
    confirm_s: float = 0.0
    is_user_budget: bool = False  # by the user, whose budget then counts before false alarms


@dataclass(frozen=True)
class ItemData(ReleaseData):
    """Examples with a label each."""

    truth: NDArray[np.int64]


@dataclass(frozen=True)
class StreamData(ItemData):
    """And streams, for a model whose successive scores are smoothed."""

    streams: Sequence[LabelledStream]
    distinct_normal_s: float  # how much normal input the streams were made from
    timing: AlarmTiming
    rooms: Sequence[LabelledStream] = ()  # with no machine in them


@dataclass(frozen=True)
class BoxData(ReleaseData):
    detector: Detector
    samples: Sequence[Sample]  # the examples with their boxes


class Simulator(Protocol):
    def write_set(self, folder: Path, seed: int) -> Path:
        """Write train/, test/ and a stream to replay. Returns the stream."""

    def write_stream(self, folder: Path, rng: np.random.Generator, seconds: float | None) -> Path:
        """Write input that goes through every state, and return its path."""


@dataclass(frozen=True)
class Demo:
    settings: Sequence[str]  # as for --set: enough for simulated input, and a first start of a few minutes
    sites: Mapping[str, str]  # its monitors by name, each with its own lines of device.toml
    # What the plant sends over MQTT during a stream of so many seconds, and when
    commands: Callable[[float | None], Sequence[tuple[float, Mapping[str, Any]]]] = lambda _: ()


class Recipe(ABC):
    """Each imports TensorFlow only once it is needed, so that a mistake in the data shows at once."""

    name: str
    simulator: Simulator
    settings_type: type[BaseModel] | None = None  # the keys of `--set`, for the help to list

    @cached_property
    def demo(self) -> Demo:
        """By default one monitor, trained with the default settings."""
        return Demo(settings=(), sites={self.name: ""})

    @abstractmethod
    def train(self, request: TrainingRequest, folder: Path) -> Run: ...

    @abstractmethod
    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        """With one of the run's weight files, from features to scores."""

    def adapt_to_int8(self, network: Network, calibration: NDArray[Any]) -> None:
        """Change the weights so that they compute the same and round better. Bounded states need nothing."""
        return

    @abstractmethod
    def release_data(self, run: Run) -> ItemData | BoxData: ...

    @abstractmethod
    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        """`rival` is a model that it is compared with, which may know more of the data's labels."""
