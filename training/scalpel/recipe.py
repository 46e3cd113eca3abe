"""The scalpel's training side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.scalpel.application import Scalpel
from training.recipe import Demo, Pace
from training.scalpel import front_end as survey
from training.scalpel import simulator
from training.scalpel.settings import Settings
from training.sound.data import Survey, TrainingSet
from training.sound.noise import Invention
from training.sound.plan import Method
from training.sound.recipe import SoundRecipe
from training.weights import Network

# 35 ms, less 5 for capture and compute, less 3 by which the p95 of a rule that was picked on few onsets flatters it.
_PACE = Pace(reaction_budget_s=0.027, notice_s=0.25)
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


class ScalpelRecipe(SoundRecipe[Scalpel, Settings]):
    name, application, settings_type = "scalpel", Scalpel, Settings
    simulator, usual_normal = simulator, simulator.NORMAL
    demo = Demo(settings=("epochs=8", "onsets=50"), sites={"scalpel": ""})

    def survey(self, settings: Settings) -> Survey[Scalpel]:
        return survey.survey(settings)

    def suggestions(self, data: TrainingSet[Scalpel]) -> Mapping[str, Any]:
        return _UNUSUAL_SETTINGS if data.invented else {}

    def evidence_s(self, settings: Settings, data: TrainingSet[Scalpel]) -> NDArray[np.float64]:
        return survey.evidence_s(data.application, data.split, settings.min_evidence_ms / 1000)

    def method(self, settings: Settings, application: Scalpel, invented: bool) -> Method:
        # A steady noise cannot be both an invented fault and something to pass over.
        return Method(_UNUSUAL_PACE if invented else _PACE, Invention(steady=not invented), refit_below_accuracy=0.95)

    def own_network(self, settings: Settings, application: Scalpel, labels: int, batch_size: int | None) -> Network:
        from training.scalpel.network import build_network

        return build_network(settings, application, labels, batch_size)
