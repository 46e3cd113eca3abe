"""The base recipe for an application that listens to a machine."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from edge_app.config.loading import validate
from firmware.bundle import Bundle
from firmware.manifest import Manifest
from training.recipe import AlarmTiming, Recipe
from training.release_data import StreamData
from training.request import TrainingRequest
from training.run import Run
from training.sound.clips import Clip
from training.sound.data import FrontEndPlanner, SoundApplicationT, TrainingSet, prepare
from training.sound.evaluate import evaluate_sound
from training.sound.holdout import release_data
from training.sound.noise import NoiseStyle
from training.sound.plan import TrainingPlan
from training.sound.recordings import Recording
from training.sound.settings import SoundSettings
from training.weights import Network, load_weights

SettingsT = TypeVar("SettingsT", bound=SoundSettings)
# Invented faults come in all strengths already, and it is by its level that a machine at rest is told from them.
_WITH_INVENTED_FAULTS = {"no_machine_share": 0.1, "regrown_share": 0.0, "elsewhere_share": 0.0, "talk_share": 0.0}


class SoundRecipe(Recipe, Generic[SoundApplicationT, SettingsT]):
    """Trains, releases and evaluates a sound application.

    A subclass sets `name`, `application` and `simulator`, and writes the three abstract methods. The rest has defaults.

    Where a method takes `invented`, that says that the set has no fault. The model then learns synthetic ones, with a
    small network that all applications share.
    """

    application: type[SoundApplicationT]  # the device's side, which is built from its front end's settings
    settings_type: type[SettingsT] = cast(type[SettingsT], SoundSettings)  # what `--set` reaches
    front_end_keys: Sequence[str] = ()  # the settings that shape the front end, which `--init` cannot change
    usual_normal: Sequence[str] = ("normal",)  # the labels that raise no alarm, unless `--normal` is given
    usual_normal_for_s: Mapping[str, float] = {}  # as `--normal-for`, by a regular expression for the lower-case label
    refit_below_accuracy = 0.95  # with few recordings, such a network is trained again on the validation sound too

    @abstractmethod
    def plan_front_end(self, settings: SettingsT, recordings: Sequence[Recording]) -> SoundApplicationT:
        """The application, with a front end that suits the rates and lengths of the recordings."""

    @abstractmethod
    def build_network(
        self, settings: SettingsT, application: SoundApplicationT, labels: int, batch_size: int | None
    ) -> Network:
        """A Keras model from features to `labels` scores, with layers named `EMBEDDING` and `HEAD`."""

    @abstractmethod
    def alarm_timing(self, settings: SettingsT, application: SoundApplicationT, invented: bool) -> AlarmTiming:
        """How quick the alarm has to be."""

    def tune_front_end(
        self, settings: SettingsT, planned: SoundApplicationT, training: Sequence[Clip], normal: Sequence[int]
    ) -> SoundApplicationT:
        """The planned front end, adjusted to the training sound. `normal` holds the indices of the normal labels."""
        return planned

    def suggested_settings(self, data: TrainingSet[SoundApplicationT]) -> Mapping[str, Any]:
        """Settings that suit this data. They apply unless the user has set them."""
        return {}

    def evidence_s(self, settings: SettingsT, data: TrainingSet[SoundApplicationT]) -> NDArray[np.float64]:
        """By old and new label, the sound needed to tell that a change has happened. By default, a whole window."""
        return np.full((len(data.labels), len(data.labels)), data.application.audio_spec.window_s)

    def noise_style(self, invented: bool) -> NoiseStyle:
        """The synthetic noise that is mixed into the training sound."""
        return NoiseStyle(steady=not invented)  # steady noise cannot be both an invented fault and harmless

    def front_end_planner(self, settings: SettingsT) -> FrontEndPlanner[SoundApplicationT]:
        return FrontEndPlanner(
            restore=self.application,
            plan=partial(self.plan_front_end, settings),
            tune=partial(self.tune_front_end, settings),
            user_choices=settings.model_dump(include=set(self.front_end_keys), exclude_unset=True),
        )

    def training_plan(self, request: TrainingRequest) -> TrainingPlan:
        """Read, check and split the data, and settle all that depends on it."""
        settings = validate(self.settings_type, request.settings, "--set")
        rng = np.random.default_rng(settings.seed)
        data = prepare(request, self.front_end_planner(settings), self.usual_normal, rng, self.usual_normal_for_s)
        suggested = dict(self.suggested_settings(data))
        if data.invented:
            suggested = _WITH_INVENTED_FAULTS | suggested
        settings = settings.unless_set(**suggested)
        return TrainingPlan(
            application_name=self.name,
            data=data,
            settings=settings,
            timing=self.alarm_timing(settings, data.application, data.invented),
            noise_style=self.noise_style(data.invented),
            refit_below_accuracy=self.refit_below_accuracy,
            evidence_s=self.evidence_s(settings, data),
            rng=rng,
        )

    def train(self, request: TrainingRequest, folder: Path) -> Run:
        plan = self.training_plan(request)
        from training.sound.trainer import train

        data = plan.data
        labels = len(data.with_no_machine.labels)
        build = partial(self._network, cast(SettingsT, plan.settings), data.application, labels, data.invented)
        return train(plan, request, folder, build, self.load_network)

    def load_network(self, run: Run, weights: str, batch_size: int | None = None) -> Network:
        info = run.info
        settings = validate(self.settings_type, info.settings, run.folder)
        network = self._network(settings, self.application(info.front_end), len(info.labels), info.invented, batch_size)
        return load_weights(network, run.folder / weights)

    def release_data(self, run: Run) -> StreamData:
        settings = validate(self.settings_type, run.info.settings, run.folder)
        application = self.application(run.info.front_end)
        timing = self.alarm_timing(settings, application, run.info.invented)
        return release_data(run, application.audio_spec, settings, timing, self.noise_style(run.info.invented))

    def evaluate(self, bundle: Bundle, data: Path, unlabelled: str | None, rival: Manifest | None) -> dict[str, Any]:
        return evaluate_sound(bundle, data, unlabelled, rival)

    def _network(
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
        return self.build_network(settings, application, labels, batch_size)
