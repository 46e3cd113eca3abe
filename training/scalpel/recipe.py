"""The scalpel's training side. TensorFlow is imported only once it is needed, which takes seconds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.scalpel import Scalpel
from edge_app.settings import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.recipe import LabelledData, Pace, TrainingRequest
from training.run import Run
from training.scalpel.settings import Settings
from training.scalpel.simulator import NORMAL, write_set, write_stream
from training.scalpel.survey import evidence_s, survey
from training.sound.data import prepare
from training.sound.evaluate import evaluate_sound
from training.sound.holdout import release_data
from training.sound.noise import Invention

# 35 ms, less 5 for capture and compute, less 1 for the chance in a p95 of few onsets.
_PACE = Pace(reaction_budget_s=0.029, notice_s=0.25)
# In its first moments, any passing noise is unusual.
_UNUSUAL_PACE = Pace(reaction_budget_s=1.5, notice_s=0.25, confirm_s=0.5)
_UNUSUAL_SETTINGS = {
    "epochs": 12,
    "epoch_size": 16_384,
    "colour_db": 1.5,
    "splice_share": 0.15,
    "noise_share": 0.3,
    "sudden_share": 0.2,
    "onsets": 60,
}


class ScalpelRecipe:
    # Enough for simulated sound, and keeps the demo's first start to a few minutes.
    demo_settings: Sequence[str] = ("epochs=6", "onsets=50")
    demo_sites: Mapping[str, str] = {"scalpel": ""}

    def simulate(self, folder: Path, seed: int) -> Path:
        return write_set(folder, seed)

    def demo_stream(self, folder: Path, seconds: float | None) -> Path:
        return write_stream(folder, np.random.default_rng(1), seconds)

    def demo_commands(self, seconds: float | None) -> Sequence[tuple[float, Mapping[str, Any]]]:
        return ()

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        settings = validate(Settings, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, survey(settings), NORMAL, rng)
        settings = settings.unless_set(**_UNUSUAL_SETTINGS) if data.invented else settings
        from training.scalpel.network import build_network
        from training.sound.trainer import Method, train

        method = Method(
            "scalpel",
            lambda: build_network(settings, data.application, len(data.labels)),
            self.load_network,
            evidence_s(data.application, data.split, settings.min_evidence_ms / 1000),
            _invention(data.invented),
            refit_below_accuracy=0.95,
            confirm_s=_UNUSUAL_PACE.confirm_s if data.invented else 0.0,
        )
        return train(data, settings, method, request.init, folder, rng)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Any:
        from training.scalpel.network import load_network
        from training.sound import unusual_network

        if run.info.invented:
            return unusual_network.load_network(run, weights, Scalpel(run.info.front_end), batch_size)
        return load_network(run, weights, batch_size)

    def adapt_to_int8(self, network: Any, calibration: NDArray[Any]) -> None:
        """Its features and states are bounded, so it rounds well as it is."""

    def release_data(self, run: Run) -> LabelledData:
        settings = validate(Settings, run.info.settings, run.folder)
        hearing = Scalpel(run.info.front_end).hearing
        pace = _UNUSUAL_PACE if run.info.invented else _PACE
        return release_data(run, hearing, settings, pace, _invention(run.info.invented))

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        return evaluate_sound(bundle, Scalpel(bundle.manifest.front_end).hearing, data, unlabelled, rival)


def _invention(has_invented_faults: bool) -> Invention:
    """A steady noise cannot be both an invented fault and something to pass over."""
    return Invention(steady=not has_invented_faults)
