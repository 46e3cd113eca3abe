"""The scalpel's and the boiler's variants. Those with one front end learn from the very same windows.

`steady` is the accuracy on windows inside the labelled spans. `hard` and `validation` are on windows with changes of
state, gain and noise, as training draws them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from benchmarks.comparisons import Figures, Results
from training.boiler.recipe import BoilerRecipe
from training.devices import new_network
from training.fitting import classification_objective, fit
from training.folders import choose_split
from training.metrics import classification_figures
from training.request import TrainingRequest
from training.scalpel.recipe import ScalpelRecipe
from training.sound.clips import cut_windows, load_clips
from training.sound.recipe import SoundRecipe
from training.sound.recordings import find_recordings

_SCALPEL: Mapping[str, Mapping[str, Any]] = {
    "GRU": {"cell": "gru"},
    "LSTM": {"cell": "lstm"},
    "RNN": {"cell": "rnn"},
    "Without attention": {"heads": 0},
    "Without EWMA": {"step_alpha": 1.0},
}
_BOILER: Mapping[str, Mapping[str, Any]] = {
    **{f"Fusion `{fusion}`": {"fusion": fusion} for fusion in ("add", "concatenate", "mean", "max")},
    **{f"{units} shrinkage units": {"shrinkage_units": units} for units in (0, 2, 3)},
}
_STEADY_WINDOWS_PER_LABEL = 500
_SVM_WINDOWS = 4096


class _Comparison:
    def __init__(self, recipe: SoundRecipe[Any, Any], request: TrainingRequest) -> None:
        plan = recipe.training_plan(request)
        self._recipe = recipe
        self._plan = plan
        data = plan.data
        settings = plan.settings
        length = plan.data.application.audio_spec.window_samples
        training_mixer = plan.training_mixer(data.split.training)
        steps = settings.epoch_size // settings.batch_size
        self._batches = [plan.draw(training_mixer, settings.batch_size) for _ in range(1 + settings.epochs * steps)]
        unseen = load_clips(
            find_recordings(choose_split(request.data, "test")), data.labels, data.application.audio_spec
        )
        steady, truth = cut_windows(unseen, length, length // 4, _STEADY_WINDOWS_PER_LABEL)
        self._held_out = {
            "validation": plan.validation_batch(plan.validation_mixer(data.split.validation)),
            "steady": (data.application.features(steady), truth),
            "hard": plan.validation_batch(plan.validation_mixer(unseen)),
        }

    def network(self, **changes: object) -> Figures:
        data = self._plan.data
        settings = self._plan.settings.model_copy(update=changes)
        batches = iter(self._batches)
        build = partial(self._recipe.build_network, settings, data.application, len(data.with_no_machine.labels), None)
        network = new_network(build, settings, threads=1)
        fit(network, lambda _: next(batches), classification_objective(network, self._held_out["validation"]), settings)
        return self._figures(lambda features: network.predict(features, batch_size=128, verbose=0).argmax(axis=1))

    def svm(self) -> Figures:
        """With an RBF kernel, on the window's mean spectrum and its newest one."""

        def summary(features: NDArray[Any]) -> NDArray[Any]:
            return np.hstack((features.mean(axis=1), features[:, -1]))

        batches = self._batches[: _SVM_WINDOWS // self._plan.settings.batch_size]
        features, truth = map(np.concatenate, zip(*batches, strict=True))
        svm = SVC(C=10).fit(summary(features), truth)
        return self._figures(lambda features: svm.predict(summary(features)))

    def _figures(self, predict: Callable[[NDArray[Any]], NDArray[np.int64]]) -> Figures:
        labels = self._plan.data.with_no_machine.labels
        found = {name: classification_figures(truth, predict(x), labels) for name, (x, truth) in self._held_out.items()}
        return {name: each["accuracy"] for name, each in found.items()} | {"steady UAP": found["steady"]["uap"]}


def scalpel(request: TrainingRequest) -> Results:
    comparison = _Comparison(ScalpelRecipe(), request)
    yield from ((name, comparison.network(**changes)) for name, changes in _SCALPEL.items())
    yield "SVM", comparison.svm()
    raw = replace(request, settings={**request.settings, "features": "raw"})
    yield "Raw samples", _Comparison(ScalpelRecipe(), raw).network()


def boiler(request: TrainingRequest) -> Results:
    comparison = _Comparison(BoilerRecipe(), request)
    yield from ((name, comparison.network(**changes)) for name, changes in _BOILER.items())
