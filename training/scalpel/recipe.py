"""The scalpel's training side. TensorFlow is imported only once it is needed, which takes seconds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.scalpel import Scalpel
from edge_app.settings import validate
from firmware.bundle import Bundle
from training.recipe import LabelledData, TrainingRequest
from training.run import VALIDATION, Run
from training.scalpel.data import prepare
from training.scalpel.settings import Settings
from training.scalpel.simulator import write_set, write_stream
from training.sound.evaluate import evaluate_sound
from training.sound.holdout import release_data

# 35 ms, less 5 for capture and compute, less 1 for the chance in a p95 of few onsets.
_REACTION_BUDGET_S = 0.029


class ScalpelRecipe:
    # Enough for simulated sound, and keeps the demo's first start to a few minutes.
    demo_settings: Sequence[str] = ("epochs=6", "onsets=50")
    demo_site = ""

    def simulate(self, folder: Path, seed: int) -> Path:
        return write_set(folder, seed)

    def demo_stream(self, folder: Path, seconds: float | None) -> Path:
        return write_stream(folder, np.random.default_rng(1), seconds)

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        settings = validate(Settings, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, settings, rng)
        from training.scalpel.trainer import train

        return train(data, settings, request.init, folder, rng)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Any:
        from training.scalpel.network import load_network

        return load_network(run, weights, batch_size)

    def adapt_to_int8(self, network: Any, calibration: NDArray[Any]) -> None:
        """Its features and states are bounded, so it rounds well as it is."""

    def release_data(self, run: Run) -> LabelledData:
        settings = validate(Settings, run.info.settings, run.folder)
        hearing = Scalpel(run.info.front_end).hearing
        return release_data(
            run.folder / VALIDATION, run.info, hearing, settings, settings.onsets, settings.seed, _REACTION_BUDGET_S
        )

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None) -> dict[str, Any]:
        return evaluate_sound(bundle, Scalpel(bundle.manifest.front_end).hearing, data, unlabelled)
