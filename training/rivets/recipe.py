"""The rivets' training side."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from edge_app.settings import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from hw.errors import InputError
from training.recipe import Demo, ItemData, Recipe, TrainingRequest
from training.rivets import simulator
from training.rivets.data import prepare
from training.rivets.evaluate import evaluate_rivets
from training.rivets.settings import Settings
from training.run import VALIDATION, Run
from training.weights import Network


class RivetsRecipe(Recipe):
    name, simulator = "rivets", simulator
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
        try:
            with np.load(run.folder / VALIDATION) as stored:
                calibration, rivets, truth = (stored[key] for key in ("calibration", "rivets", "truth"))
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise InputError(f"{run.folder / VALIDATION}: damaged; copy the run or train again") from error
        huge = np.full_like(rivets[0], 1000 * np.abs(rivets).max())
        extremes = {"bare plate": 0 * huge, "full scale": huge, "negative full scale": -huge}
        return ItemData(calibration, rivets, extremes, truth)

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        if unlabelled:
            raise InputError("--unlabelled is for sound; label every rivet in labels.csv")
        return evaluate_rivets(bundle, data)
