"""How a pump's model is trained."""

from collections.abc import Sequence

from edgewarden_pump import simulator
from edgewarden_pump.application import BINS, FRAMES, Pump
from training.recipe import AlarmTiming
from training.sound.data import usual_rate_hz
from training.sound.recipe import SoundRecipe
from training.sound.recordings import Recording
from training.sound.settings import SoundSettings
from training.weights import EMBEDDING, HEAD, Network


class PumpRecipe(SoundRecipe[Pump, SoundSettings]):
    """A small dense network on the mean spectrum of a window."""

    name = "pump"
    application = Pump
    simulator = simulator

    def plan_front_end(self, settings: SoundSettings, recordings: Sequence[Recording]) -> Pump:
        return Pump({"rate_hz": usual_rate_hz(recordings)})

    def build_network(self, settings: SoundSettings, application: Pump, labels: int, batch_size: int | None) -> Network:
        from keras import Input, Model, layers  # here, so that a mistake in the data shows before TensorFlow loads

        features = Input((FRAMES, BINS), batch_size)
        spectrum = layers.GlobalAveragePooling1D()(features)
        hidden = layers.Dense(32, "tanh", name=EMBEDDING)(spectrum)
        return Model(features, layers.Dense(labels, "softmax", name=HEAD)(hidden))

    def alarm_timing(self, settings: SoundSettings, application: Pump, invented: bool) -> AlarmTiming:
        return AlarmTiming(reaction_budget_s=1.5, notice_s=0.5)
