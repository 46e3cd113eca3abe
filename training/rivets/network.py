"""The input and the outputs of two RBMs, fused and read along the scan by a BiLSTM."""

import keras
from keras import layers

from edge_app.apps.rivets.application import STEPS_PER_SPREAD
from edge_app.apps.rivets.cutting import POSITIONS
from edge_app.config.loading import validate
from hw.scan_block import GATES
from training.lstm import Lstm
from training.rivets.rbm import Gcrbm
from training.rivets.settings import Settings
from training.run import Run
from training.weights import EMBEDDING, HEAD, load_weights

_STEPS = POSITIONS // 4  # what the two poolings leave


def build_network(settings: Settings, labels: int, batch_size: int | None = None) -> keras.Model:
    features = keras.Input((POSITIONS, GATES), batch_size)
    maps = [layers.Reshape((POSITIONS, GATES, 1))(layers.Rescaling(1 / STEPS_PER_SPREAD)(features))]
    if settings.gcdbn:
        maps.append(Gcrbm(settings.filters_1, (5, 3), (2, 2), "rbm_1")(maps[-1]))
        maps.append(Gcrbm(settings.filters_2, (3, 3), (2, 1), "rbm_2")(maps[-1]))
        # Probabilities are brought to about the input's range, since int8 gives what is joined one scale.
        maps[1:] = [layers.Rescaling(4, -2)(each) for each in maps[1:]]
    steps = [layers.Reshape((_STEPS, -1))(each) for each in maps]
    fused = layers.Dropout(settings.dropout)(layers.Concatenate()(steps) if settings.gcdbn else steps[0])
    if settings.lstm == "both":
        hidden = layers.Bidirectional(Lstm(settings.units, unroll=True), name=EMBEDDING)(fused)
    elif settings.lstm == "forward":
        hidden = Lstm(settings.units, unroll=True, name=EMBEDDING)(fused)
    else:
        hidden = layers.Flatten(name=EMBEDDING)(fused)
    return keras.Model(features, layers.Dense(labels, "softmax", name=HEAD)(hidden))


def load_network(run: Run, weights: str, batch_size: int | None = None) -> keras.Model:
    settings = validate(Settings, run.info.settings, run.folder)
    return load_weights(build_network(settings, len(run.info.labels), batch_size), run.folder / weights)
