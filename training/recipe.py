"""The interface that an application implements so that it can be simulated, trained, released and evaluated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.request import TrainingRequest
from training.run import Run
from training.weights import Network


@dataclass(frozen=True)
class ReleaseData:
    """A run's held-out data, as raw input for the device's front end. It is StreamData, ItemData or BoxData."""

    calibration: Any  # a batch that spans the range of inputs
    examples: Any  # a batch whose members share no input
    extremes: Mapping[str, NDArray[Any]]  # inputs that a model must survive, by name


@dataclass(frozen=True)
class AlarmTiming:
    """How quick an application's alarm has to be. `quantize` fits the alarm rule to it."""

    reaction_budget_s: float  # at p95, as `replay` counts it
    notice_s: float  # how long the network may take to notice that a fault has ended
    confirm_s: float = 0.0  # how long a fault must last before it raises an alarm
    is_user_budget: bool = False  # from `--reaction-ms`, so it counts before false alarms


class Simulator(Protocol):
    """Writes synthetic data for `simulate` and `demo`. A module with these two functions will do."""

    def write_set(self, folder: Path, seed: int) -> Path:
        """Write train/, test/ and a stream to replay. Returns the stream."""

    def write_stream(self, folder: Path, rng: np.random.Generator, seconds: float | None) -> Path:
        """Write input that goes through every state, and return its path."""


@dataclass(frozen=True)
class Demo:
    """How `edgewarden demo` trains and runs an application."""

    settings: Sequence[str]  # as for --set: enough for simulated input, and a first start of a few minutes
    sites: Mapping[str, str]  # its monitors by name, each with its own lines of device.toml
    # What the plant sends over MQTT during a stream of so many seconds, and when
    commands: Callable[[float | None], Sequence[tuple[float, Mapping[str, Any]]]] = lambda _: ()


class Recipe(ABC):
    """An application's training side. For one that listens, subclass `training.sound.recipe.SoundRecipe`.

    Import TensorFlow only inside the methods that need it, so that a mistake in the data shows at once.
    """

    name: str  # as in commands and bundles
    simulator: Simulator  # what `simulate` and `demo` run
    settings_type: type[BaseModel] | None = None  # the keys of `--set`, for the help to list

    @cached_property
    def demo(self) -> Demo:
        """By default one monitor, trained with the default settings."""
        return Demo(settings=(), sites={self.name: ""})

    @abstractmethod
    def train(self, request: TrainingRequest, folder: Path) -> Run:
        """Write a run into `folder`: its weights, its validation data and its report."""

    @abstractmethod
    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        """The network from features to scores, with one of the run's weight files loaded."""

    def adapt_to_int8(self, network: Network, calibration: NDArray[Any]) -> None:
        """Change the weights so that they compute the same and round better. Most networks need nothing."""
        return

    @abstractmethod
    def release_data(self, run: Run) -> ReleaseData:
        """The run's validation data. Its kind chooses how `quantize` validates the model."""

    @abstractmethod
    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        """The bundle's figures on labelled data. `rival` is a model to compare with, which may know more labels."""
