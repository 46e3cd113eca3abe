"""The detector's variants, by AP50."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
from numpy.typing import NDArray

from benchmarks.comparisons import Figures, Results
from edge_app.apps.vision.boxes import sides
from edge_app.apps.vision.detector import Detector
from edge_app.config.loading import validate
from training.conveyor.data import TrainingSet, prepare
from training.conveyor.front_end import fit_anchors
from training.conveyor.mobilenet import FoldedConv, download_weights, load_imagenet, mobilenet
from training.conveyor.network import build_network, detection_heads, neck
from training.conveyor.settings import Settings
from training.conveyor.targets import targets
from training.conveyor.task import DetectionTask
from training.conveyor.trainer import starting_network, suited
from training.devices import new_network
from training.fitting import fit
from training.images.catalogue import find_images
from training.images.samples import Truth, open_samples
from training.images.scoring import mean_ap50
from training.request import TrainingRequest

_STRIDES = (8, 16, 32)
_ANCHORS = 3  # of each


class ThreeScales(Detector):
    """As YOLOv3 has them: nine anchors, and the smallest three on the finest grid."""

    def __init__(self, data: TrainingSet, seed: int) -> None:
        super().__init__(data.detector.settings)
        sides_px = np.concatenate([sides(sample.truth.boxes) for sample in data.training]).astype(np.float64)
        anchors = fit_anchors(sides_px, seed, _ANCHORS * len(_STRIDES))
        plans = (
            {"stride": stride, "anchors_px": anchors[_ANCHORS * at :][:_ANCHORS]} for at, stride in enumerate(_STRIDES)
        )
        self._scales = [Detector(self.settings.model_copy(update=plan)) for plan in plans]
        self.centres_px = np.concatenate([scale.centres_px for scale in self._scales])
        self.anchors_px = np.concatenate([scale.anchors_px for scale in self._scales])
        self.reach_px = np.concatenate([scale.reach_px for scale in self._scales])

    def targets(self, truth: Truth) -> NDArray[np.float32]:
        return np.concatenate([targets(scale, truth) for scale in self._scales])

    def network(self, settings: Settings, classes: int) -> keras.Model:
        pixels = keras.Input((*self.settings.input_px[::-1], 3))
        maps = neck(mobilenet(pixels), settings, max(_STRIDES), min(_STRIDES))
        found = [detection_heads(maps[stride], _ANCHORS, classes, suffix=str(stride)) for stride in _STRIDES]
        network = keras.Model(pixels, keras.layers.Concatenate(axis=1)(found))
        load_imagenet(network, download_weights())
        return network


def compare(request: TrainingRequest) -> Results:
    settings = validate(Settings, request.settings, "--set")
    data = prepare(request, settings, np.random.default_rng(settings.seed))
    settings = suited(settings, data)
    task = DetectionTask(data.detector)
    stored, _ = open_samples(find_images(request.data, "test"), data.labels, data.detector.settings.input_px)
    held_out = {"validation": data.validation, "test": [each.loaded() for each in stored]}

    def train_and_score(build: Callable[[], keras.Model], task: DetectionTask) -> Figures:
        network = new_network(build, settings, threads=0)
        rng = np.random.default_rng(settings.seed)
        fit(network, task.drawer(data.training, settings, rng), task.objective(network, data.validation), settings)
        return {name: mean_ap50(task.score(network, samples)[0]) for name, samples in held_out.items()}

    for name, simam in (("One scale, SimAM and the prior", True), ("Without SimAM", False)):
        yield (
            name,
            train_and_score(partial(starting_network, data, settings.model_copy(update={"simam": simam}), None), task),
        )
    pixels, _ = task.drawer(data.training, settings, np.random.default_rng(0))(settings.batch_size)
    yield "Without the prior", train_and_score(partial(_from_scratch, data, settings, pixels), task)
    three = ThreeScales(data, settings.seed)
    yield (
        "Three scales",
        train_and_score(partial(three.network, settings, len(data.labels)), DetectionTask(three, three.targets)),
    )


def _from_scratch(data: TrainingSet, settings: Settings, pixels: NDArray[np.float32]) -> keras.Model:
    """The same backbone with random weights. It has no batch norm, so each layer is scaled to an output of one."""
    network = build_network(settings, data.detector.settings, len(data.labels))
    rng = np.random.default_rng(settings.seed)
    for layer in (layer for layer in network.layers if isinstance(layer, FoldedConv)):
        layer.trainable = True
        layer.kernel.assign(rng.normal(0, 0.4, layer.kernel.shape))
        outputs = np.asarray(keras.Model(network.input, layer.output)(pixels))
        layer.gain.assign(layer.gain / np.sqrt(np.mean(outputs**2)))
    return network
