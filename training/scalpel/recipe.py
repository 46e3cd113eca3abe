"""The scalpel's training side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.scalpel.application import Scalpel
from training.recipe import AlarmTiming, Demo
from training.scalpel import front_end, simulator
from training.scalpel.settings import FrontEndChoices, Settings
from training.sound.clips import Clip
from training.sound.data import TrainingSet
from training.sound.recipe import SoundRecipe
from training.sound.recordings import Recording
from training.weights import Network

# 35 ms, less 5 for capture and compute, less 3 by which the p95 of a rule that was picked on few onsets flatters it.
_TIMING = AlarmTiming(reaction_budget_s=0.027, notice_s=0.25)
# In its first moments, any passing noise is unusual.
_UNUSUAL_TIMING = AlarmTiming(reaction_budget_s=1.5, notice_s=0.25, confirm_s=0.5)
_UNUSUAL_SETTINGS = {
    "epochs": 12,
    "epoch_size": 16_384,
    "colour_db": 1.5,
    "splice_share": 0.15,
    "noise_share": 0.3,
    "sudden_share": 0.2,
    "onsets": 60,
}


class ScalpelRecipe(SoundRecipe[Scalpel, Settings]):
    """Reacts within a few steps, on a front end whose band and evidence times come from the data."""

    name = "scalpel"
    application = Scalpel
    simulator = simulator
    settings_type = Settings
    front_end_keys = tuple(FrontEndChoices.model_fields)
    usual_normal = simulator.NORMAL
    demo = Demo(settings=("epochs=8", "onsets=50"), sites={"scalpel": ""})

    def plan_front_end(self, settings: Settings, recordings: Sequence[Recording]) -> Scalpel:
        return front_end.plan_front_end(recordings, settings)

    def tune_front_end(
        self, settings: Settings, planned: Scalpel, training: Sequence[Clip], normal: Sequence[int]
    ) -> Scalpel:
        return front_end.tune_front_end(planned, training, keep_band=settings.top_hz is not None)

    def suggested_settings(self, data: TrainingSet[Scalpel]) -> Mapping[str, Any]:
        return _UNUSUAL_SETTINGS if data.invented else {}

    def evidence_s(self, settings: Settings, data: TrainingSet[Scalpel]) -> NDArray[np.float64]:
        return front_end.evidence_s(data.application, data.split, settings.min_evidence_ms / 1000)

    def alarm_timing(self, settings: Settings, application: Scalpel, invented: bool) -> AlarmTiming:
        return _UNUSUAL_TIMING if invented else _TIMING

    def build_network(self, settings: Settings, application: Scalpel, labels: int, batch_size: int | None) -> Network:
        from training.scalpel.network import build_network

        return build_network(settings, application, labels, batch_size)
