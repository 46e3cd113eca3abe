"""The conveyor's training side."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.conveyor.application import Conveyor
from edge_app.apps.vision.detector import Detector, DetectorSettings
from edge_app.config.loading import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.conveyor import simulator
from training.conveyor.data import prepare
from training.conveyor.settings import Settings
from training.conveyor.simulator import SITE_TOML
from training.images.evaluate import evaluate_images
from training.images.holdout import BoxData, release_data
from training.recipe import Demo, Recipe
from training.request import TrainingRequest, refuse_sound_options
from training.run import VALIDATION, Run
from training.weights import Network


class ConveyorRecipe(Recipe):
    """Trains, releases and evaluates the detector of oversized lumps."""

    name = "conveyor"
    simulator = simulator
    settings_type = Settings
    demo = Demo(
        settings=("backbone=csp", "width=32", "input_px=224", "epochs=10", "epoch_size=1000"),  # and no download
        sites={"conveyor": SITE_TOML},
    )

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        # A run to start from is of use only to a network of its own build.
        build = {}
        if request.init:
            build = {key: request.init.info.settings[key] for key in ("backbone", "width", "simam")}
        settings = validate(Settings, {**build, **request.settings}, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, settings, rng)
        from training.conveyor.trainer import train

        return train(data, settings, request, folder, rng)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        from training.conveyor.network import load_network

        return load_network(run, weights, batch_size)

    def adapt_to_int8(self, network: Network, calibration: NDArray[Any]) -> None:
        from training.conveyor.equalize import equalize

        equalize(network, calibration)

    def release_data(self, run: Run) -> BoxData:
        return release_data(
            run.folder / VALIDATION, Detector(validate(DetectorSettings, run.info.front_end, run.folder))
        )

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        refuse_sound_options("images", unlabelled=unlabelled)
        return evaluate_images(bundle, Conveyor(bundle.manifest.front_end).detector, data)
