"""The rivets' variants, by their accuracy with the top score as the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM

from benchmarks.comparisons import Figures, Results
from edge_app.apps.rivets.application import STEPS_PER_SPREAD
from edge_app.apps.rivets.cutting import cut_row
from edge_app.apps.rivets.gates import RowBuffer
from edge_app.config.loading import validate
from training.devices import new_network, predict
from training.folders import choose_split
from training.request import TrainingRequest
from training.rivets.data import RivetSet, prepare
from training.rivets.examples import Examples
from training.rivets.network import build_network
from training.rivets.pretraining import pretrain
from training.rivets.rbm import Gcrbm
from training.rivets.scans import labelled_rows
from training.rivets.settings import Settings
from training.rivets.trainer import train_classifier

_VARIANTS: Mapping[str, Mapping[str, Any]] = {
    "PSO, GCDBN and BiLSTM": {},
    "Without PSO": {"pso": False},
    "One-way LSTM": {"lstm": "forward"},
    "GCDBN alone": {"lstm": "none"},
    "BiLSTM alone": {"gcdbn": False},
}
_DBN_UNITS = (200, 100)
_MAX_RIVETS = 4096


def compare(request: TrainingRequest) -> Results:
    settings = validate(Settings, request.settings, "--set")
    data = prepare(request, settings, np.random.default_rng(settings.seed))
    features = data.application.features
    labels = len(data.labels)
    unlabelled = features(data.training.thinned(_MAX_RIVETS).rivets)
    held_out = {"validation": data.validation.thinned(_MAX_RIVETS), "test": _unseen(request, data)}
    pretrained: dict[tuple[bool, str], list[NDArray[Any]]] = {}  # what lies behind an RBM changes nothing in it

    def train_and_score(build: Callable[[], keras.Model], own: Settings) -> Figures:
        network = new_network(build, own, threads=1)
        for rbm in (layer for layer in network.layers if isinstance(layer, Gcrbm)):
            if (own.pso, rbm.name) not in pretrained:
                pretrain(network, rbm, unlabelled, own, np.random.default_rng(own.seed))
            rbm.set_weights(pretrained.setdefault((own.pso, rbm.name), rbm.get_weights()))
            rbm.trainable = own.fine_tune
        train_classifier(network, data, own, np.random.default_rng(own.seed))
        return {
            name: float(np.mean(predict(network, features(rivets)).argmax(axis=1) == truth))
            for name, (rivets, truth) in held_out.items()
        }

    for name, changes in _VARIANTS.items():
        variant = settings.model_copy(update=changes)
        yield name, train_and_score(partial(build_network, variant, labels), variant)
    yield "Plain DBN", train_and_score(partial(_dbn, unlabelled, labels, settings), settings)
    yield "Plain CNN", train_and_score(partial(_cnn, unlabelled.shape[1:], labels, settings), settings)


def _unseen(request: TrainingRequest, data: RivetSet) -> Examples:
    front_end = data.application.settings
    rivets = []
    truth = []
    for row in labelled_rows(choose_split(request.data, "test")):
        buffer = RowBuffer(front_end.gating)
        buffer.extend(row.scan.readings)
        rivets += list(cut_row(buffer.curves(), front_end.signature, len(row.labels)))
        truth += [data.labels.index(label) for label in row.labels]
    return Examples(np.array(rivets), np.array(truth))


def _dbn(unlabelled: NDArray[Any], labels: int, settings: Settings) -> keras.Model:
    """Two fully connected RBMs, whose weights the labels then tune."""
    features = keras.Input(unlabelled.shape[1:])
    x = layers.Activation("sigmoid")(layers.Flatten()(features) * (1 / STEPS_PER_SPREAD))
    visible = expit(unlabelled.reshape(len(unlabelled), -1) / STEPS_PER_SPREAD)
    for units in _DBN_UNITS:
        rbm = BernoulliRBM(units, learning_rate=0.02, batch_size=32, random_state=settings.seed)
        visible = rbm.fit_transform(visible)
        dense = layers.Dense(units, "sigmoid")
        x = dense(x)
        dense.set_weights([rbm.components_.T, rbm.intercept_hidden_])
    return keras.Model(features, layers.Dense(labels, "softmax")(x))


def _cnn(shape: tuple[int, ...], labels: int, settings: Settings) -> keras.Model:
    """With the RBMs' sizes, but trained on the labels alone."""
    features = keras.Input(shape)
    x = layers.Reshape((*shape, 1))(features * (1 / STEPS_PER_SPREAD))
    for filters, kernel, pool in ((settings.filters_1, (5, 3), (2, 2)), (settings.filters_2, (3, 3), (2, 1))):
        x = layers.MaxPooling2D(pool)(layers.Conv2D(filters, kernel, padding="same", activation="relu")(x))
    x = layers.Dense(2 * settings.units, "relu")(layers.Dropout(settings.dropout)(layers.Flatten()(x)))
    return keras.Model(features, layers.Dense(labels, "softmax")(x))
