"""The boiler's training side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.boiler.application import Boiler
from training.boiler import front_end, simulator
from training.boiler.furnace import SOOT_BLOWING
from training.boiler.settings import FrontEndChoices, Settings
from training.recipe import AlarmTiming, Demo
from training.sound.clips import Clip
from training.sound.data import TrainingSet
from training.sound.noise import NoiseStyle
from training.sound.recipe import SoundRecipe
from training.sound.recordings import Recording
from training.weights import Network

# How much new sound the network is taught to answer on. An alarm has to clear within a second.
_END_EVIDENCE_S = 0.35
_ONSET_EVIDENCE_S = 0.6
_REACTION_BEYOND_CONFIRMING_S = 1.5
_NOISE_STYLE = NoiseStyle(steady=False, level_db=-15.0)  # any louder, and it would drown a small leak
_UNUSUAL_SETTINGS = {
    "epochs": 8,
    "epoch_size": 16_384,
    "batch_size": 128,
    "splice_share": 0.7,
    "least_normal_share": 0.5,
}


def _soot_blowings(seconds: float | None) -> list[tuple[float, Mapping[str, Any]]]:
    """The commands with which the plant announces each soot blowing just before it starts."""
    return [
        (span.start_s - 1, {"command": "suppress", "seconds": span.end_s - span.start_s + 1.5, "by": "soot blower"})
        for span in simulator.stream_spans(seconds)
        if span.label == SOOT_BLOWING
    ]


class BoilerRecipe(SoundRecipe[Boiler, Settings]):
    """Takes seconds to confirm a leak, and learns soot blowing as a label of its own."""

    name = "boiler"
    application = Boiler
    settings_type = Settings
    front_end_keys = tuple(FrontEndChoices.model_fields)
    usual_normal = simulator.NORMAL
    usual_normal_for_s = {r"soot[ _-]?blow(ing|ers?|s)?": 900.0}
    refit_below_accuracy = math.inf  # another load or sensor is worth learning, however well it scored
    demo = Demo(
        settings=("epochs=5", "onsets=20"),
        sites={sensor: f"channel = {index}" for index, sensor in enumerate(simulator.STREAM_SENSORS)},
        commands=_soot_blowings,
    )
    simulator = simulator

    def plan_front_end(self, settings: Settings, recordings: Sequence[Recording]) -> Boiler:
        return front_end.plan_front_end(recordings, settings)

    def tune_front_end(
        self, settings: Settings, planned: Boiler, training: Sequence[Clip], normal: Sequence[int]
    ) -> Boiler:
        return front_end.tune_front_end(planned, training, normal, settings.gain_db)

    def suggested_settings(self, data: TrainingSet[Boiler]) -> Mapping[str, Any]:
        suited = front_end.suited_settings(data.split.training, data.normal_indices)
        if data.invented:
            return suited | _UNUSUAL_SETTINGS
        return suited

    def evidence_s(self, settings: Settings, data: TrainingSet[Boiler]) -> NDArray[np.float64]:
        """Only the start and the end of an alarm need to be told before the window is full."""
        is_normal = np.isin(data.labels, data.normal)
        needed_s = np.full((len(is_normal), len(is_normal)), data.application.audio_spec.window_s)
        if not data.invented:  # it takes the whole window to tell the unusual from a bang
            needed_s[np.ix_(is_normal, ~is_normal)] = _ONSET_EVIDENCE_S
        needed_s[np.ix_(~is_normal, is_normal)] = _END_EVIDENCE_S
        for brief in data.brief_indices:  # it comes and goes in ordinary work, and neither edge is a leak
            needed_s[is_normal, brief] = _END_EVIDENCE_S
            needed_s[brief, is_normal] = _END_EVIDENCE_S
        np.fill_diagonal(needed_s, _END_EVIDENCE_S)
        return needed_s

    def alarm_timing(self, settings: Settings, application: Boiler, invented: bool) -> AlarmTiming:
        return AlarmTiming(
            reaction_budget_s=settings.confirm_s + _REACTION_BEYOND_CONFIRMING_S,
            notice_s=_END_EVIDENCE_S + application.hop_s,
            confirm_s=settings.confirm_s,
        )

    def noise_style(self, invented: bool) -> NoiseStyle:
        return _NOISE_STYLE

    def build_network(self, settings: Settings, application: Boiler, labels: int, batch_size: int | None) -> Network:
        from training.boiler.network import build_network

        return build_network(settings, application, labels, batch_size)
