"""The rivets' training side."""

from pathlib import Path
from typing import Any

import numpy as np

from edge_app.apps.rivets.verdicts import choose_label
from edge_app.config.loading import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.recipe import Demo, Recipe
from training.release_data import ItemData
from training.request import TrainingRequest, refuse_sound_options
from training.rivets import simulator
from training.rivets.data import prepare
from training.rivets.evaluate import evaluate_rivets
from training.rivets.settings import Settings
from training.run import VALIDATION, Run, stored_arrays
from training.weights import Network


class RivetsRecipe(Recipe):
    """Trains, releases and evaluates the classifier of rivet defects."""

    name = "rivets"
    simulator = simulator
    settings_type = Settings
    demo = Demo(settings=("epochs=10", "rbm_epochs=5"), sites={"rivets": 'instrument_pin = "GPIO25"'})

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        settings = validate(Settings, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, settings, rng)
        from training.rivets.trainer import train

        return train(data, settings, request, folder, rng)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        from training.rivets.network import load_network

        return load_network(run, weights, batch_size)

    def release_data(self, run: Run) -> ItemData:
        with stored_arrays(run.folder / VALIDATION) as stored:
            calibration, rivets, truth = (stored[key] for key in ("calibration", "rivets", "truth"))
        huge = np.full_like(rivets[0], 1000 * np.abs(rivets).max())
        extremes = {"bare plate": 0 * huge, "full scale": huge, "negative full scale": -huge}
        return ItemData(calibration, rivets, extremes, truth, choose_label)

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        refuse_sound_options("rivets", unlabelled=unlabelled)
        return evaluate_rivets(bundle, data)
