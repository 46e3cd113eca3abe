"""The boiler's training side. TensorFlow is imported only once it is needed, which takes seconds."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.boiler import Boiler
from edge_app.settings import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.boiler import simulator
from training.boiler.furnace import SOOT_BLOWING
from training.boiler.settings import Settings
from training.boiler.survey import adapt_settings, survey
from training.recipe import LabelledData, Pace, TrainingRequest
from training.run import Run
from training.sound.data import TrainingSet, prepare
from training.sound.evaluate import evaluate_sound
from training.sound.holdout import release_data
from training.sound.noise import Invention

# How much new sound the network is taught to answer on. An alarm has to clear within a second.
_END_EVIDENCE_S = 0.35
_ONSET_EVIDENCE_S = 0.6
_REACTION_BEYOND_CONFIRMING_S = 1.5
_INVENTION = Invention(steady=False, level_db=-15.0)  # any louder, and it would drown a small leak
_UNUSUAL_SETTINGS = {
    "epochs": 8,
    "epoch_size": 16_384,
    "batch_size": 128,
    "splice_share": 0.7,
    "least_normal_share": 0.5,
}


class BoilerRecipe:
    # Enough for simulated sound, and keeps the demo's first start to a few minutes.
    demo_settings: Sequence[str] = ("epochs=4", "onsets=20")
    demo_sites: Mapping[str, str] = {name: f"channel = {index}" for index, name in enumerate(simulator.STREAM_SENSORS)}

    def simulate(self, folder: Path, seed: int) -> Path:
        return simulator.write_set(folder, seed)

    def demo_stream(self, folder: Path, seconds: float | None) -> Path:
        return simulator.write_stream(folder, np.random.default_rng(1), seconds)

    def demo_commands(self, seconds: float | None) -> Sequence[tuple[float, Mapping[str, Any]]]:
        """The plant announces each soot blowing just before it starts."""
        return [
            (span.start_s - 1, {"command": "suppress", "seconds": span.end_s - span.start_s + 1.5, "by": "soot blower"})
            for span in simulator.stream_spans(seconds)
            if span.label == SOOT_BLOWING
        ]

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        settings = validate(Settings, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, survey(settings), simulator.NORMAL, rng)
        settings = adapt_settings(settings, data.split.training, data.normal_indices)
        if data.invented:
            unset = {key: value for key, value in _UNUSUAL_SETTINGS.items() if key not in request.settings}
            settings = settings.model_copy(update=unset)
        from training.boiler.network import build_network
        from training.sound.trainer import Method, train

        method = Method(
            "boiler",
            lambda: build_network(settings, data.application, len(data.labels)),
            self.load_network,
            evidence_s(data),
            _INVENTION,
            refit_below_accuracy=math.inf,  # another load or sensor is worth learning, however well it scored
            confirm_s=settings.confirm_s,
        )
        return train(data, settings, method, request.init, folder, rng)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Any:
        from training.boiler.network import load_network
        from training.sound import unusual_network

        if run.info.invented:
            return unusual_network.load_network(run, weights, Boiler(run.info.front_end), batch_size)
        return load_network(run, weights, batch_size)

    def adapt_to_int8(self, network: Any, calibration: NDArray[Any]) -> None:
        """Its features are standardized and its states bounded, so it rounds well as it is."""

    def release_data(self, run: Run) -> LabelledData:
        settings = validate(Settings, run.info.settings, run.folder)
        hearing = Boiler(run.info.front_end).hearing
        pace = Pace(
            settings.confirm_s + _REACTION_BEYOND_CONFIRMING_S, _END_EVIDENCE_S + hearing.hop_s, settings.confirm_s
        )
        return release_data(run, hearing, settings, pace, _INVENTION)

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        return evaluate_sound(bundle, Boiler(bundle.manifest.front_end).hearing, data, unlabelled, rival)


def evidence_s(data: TrainingSet[Boiler]) -> NDArray[np.float64]:
    """By old and new label. Only the start and the end of an alarm need to be told before the window is full."""
    is_normal = np.array([label in data.normal for label in data.labels])
    needed_s = np.full((len(is_normal), len(is_normal)), data.application.hearing.window_s)
    if not data.invented:  # it takes the whole window to tell the unusual from a bang
        needed_s[np.ix_(is_normal, ~is_normal)] = _ONSET_EVIDENCE_S
    needed_s[np.ix_(~is_normal, is_normal)] = _END_EVIDENCE_S
    np.fill_diagonal(needed_s, _END_EVIDENCE_S)
    return needed_s
