"""All of a listening application's training side but its survey, its network and its pace."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_app.config.loading import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.recipe import LabelledData, Recipe, TrainingRequest
from training.run import Run
from training.sound.data import SoundApplicationT, Survey, TrainingSet, prepare
from training.sound.evaluate import evaluate_sound
from training.sound.holdout import release_data
from training.sound.plan import Course, Method
from training.sound.settings import SoundSettings
from training.weights import Network, load_weights

SettingsT = TypeVar("SettingsT", bound=SoundSettings)
# Invented faults come in all strengths already, and it is by its level that a machine at rest is told from them.
_WITH_INVENTED_FAULTS = {"no_machine_share": 0.1, "regrown_share": 0.0, "elsewhere_share": 0.0, "talk_share": 0.0}


class SoundRecipe(Recipe, Generic[SoundApplicationT, SettingsT]):
    """With `invented`, the set has no fault, and learns made-up ones with a network that all applications share."""

    application: type[SoundApplicationT]
    settings_type: type[SettingsT]
    usual_normal: Sequence[str]

    @abstractmethod
    def survey(self, settings: SettingsT) -> Survey[SoundApplicationT]: ...

    def suggestions(self, data: TrainingSet[SoundApplicationT]) -> Mapping[str, Any]:
        """Settings that suit this data, unless the user has set them."""
        return {}

    @abstractmethod
    def evidence_s(self, settings: SettingsT, data: TrainingSet[SoundApplicationT]) -> NDArray[np.float64]:
        """By old and new label, the sound needed to tell that a change has happened."""

    @abstractmethod
    def method(self, settings: SettingsT, application: SoundApplicationT, invented: bool) -> Method: ...

    @abstractmethod
    def own_network(
        self, settings: SettingsT, application: SoundApplicationT, labels: int, batch_size: int | None
    ) -> Network: ...

    def course(self, request: TrainingRequest) -> Course:
        settings = validate(self.settings_type, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, self.survey(settings), self.usual_normal, rng)
        settings = settings.unless_set(
            **(_WITH_INVENTED_FAULTS if data.invented else {}) | dict(self.suggestions(data))
        )
        method = self.method(settings, data.application, data.invented)
        return Course(data, settings, method, self.evidence_s(settings, data), rng)

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        course = self.course(request)
        from training.sound.trainer import train

        return train(self, course, request, folder)

    def network(
        self,
        settings: SettingsT,
        application: SoundApplicationT,
        labels: int,
        invented: bool,
        batch_size: int | None = None,
    ) -> Network:
        from training.sound import unusual_network

        if invented:
            return unusual_network.build_network(application, labels, batch_size)
        return self.own_network(settings, application, labels, batch_size)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        info, settings = run.info, validate(self.settings_type, run.info.settings, run.folder)
        network = self.network(settings, self.application(info.front_end), len(info.labels), info.invented, batch_size)
        return load_weights(network, run.folder / weights)

    def release_data(self, run: Run) -> LabelledData:
        settings = validate(self.settings_type, run.info.settings, run.folder)
        application = self.application(run.info.front_end)
        return release_data(
            run, application.audio_spec, settings, self.method(settings, application, run.info.invented)
        )

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        return evaluate_sound(bundle, self.application(bundle.manifest.front_end).audio_spec, data, unlabelled, rival)
