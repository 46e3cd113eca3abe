"""A YOLO with one output scale, of CSP blocks with SiLU and SimAM."""

from typing import Any

import keras
from keras import layers, ops

from edge_app.apps.vision.detector import COARSEST_STRIDE, CONFIDENCE, DetectorSettings
from edge_app.config.loading import validate
from training.conveyor.mobilenet import mobilenet
from training.conveyor.settings import Settings
from training.run import Run
from training.weights import load_weights

CLASS_HEAD = "classes"
CONFIDENCE_HEAD = "confidence"
_HEADS = ("boxes", CONFIDENCE_HEAD, CLASS_HEAD)
_PIXEL_SPREAD = 64.0
_SMALL_ANCHOR_PX = 96  # such objects need no features at stride 32, which hold most of the weights
_EMPTY_LOGIT = -4.5  # nearly every cell is empty


class SimAm(layers.Layer):
    """Weights each value by how far it stands out in its channel.

    Written with rsqrt: an int8 division aborts at run time on some inputs. The paper's lambda of 1e-4 is
    below what int8 resolves, which would leave the root of a flat channel unbounded.
    """

    _LAMBDA = 0.05

    def call(self, x: Any) -> Any:
        deviation = x - ops.mean(x, axis=(1, 2), keepdims=True)
        variance = ops.mean(deviation * deviation, axis=(1, 2), keepdims=True)
        z = deviation * ops.rsqrt(4 * (variance + self._LAMBDA))
        return x * ops.sigmoid(z * z + 0.5)


def _conv(x: Any, name: str, channels: int, size: int = 1, stride: int = 1) -> Any:
    x = layers.Conv2D(channels, size, stride, "same", use_bias=False, name=name)(x)
    return layers.Activation("silu")(layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x))


def _csp(x: Any, name: str, channels: int, simam: bool) -> Any:
    """Half of the channels pass a residual unit, and half go round it."""
    around, through = (_conv(x, f"{name}_{half}", channels // 2) for half in ("around", "through"))
    residual = _conv(_conv(through, f"{name}_first", channels // 2, 3), f"{name}_second", channels // 2, 3)
    through = through + (SimAm()(residual) if simam else residual)
    return _conv(layers.Concatenate()([around, through]), f"{name}_join", channels)


def _csp_backbone(pixels: Any, settings: Settings) -> dict[int, Any]:
    x = layers.Rescaling(1 / _PIXEL_SPREAD)(pixels)
    x = _conv(_conv(x, "stem2", settings.width // 4, 3, 2), "stem4", settings.width // 2, 3, 2)
    features = {}
    for stride, channels in ((8, settings.width), (16, 3 * settings.width // 2), (32, 2 * settings.width)):
        x = _conv(x, f"down{stride}", channels, 3, 2)
        x = _csp(x, f"csp{stride}", channels, settings.simam)
        features[stride] = x
    return features


def build_network(settings: Settings, detector: DetectorSettings, classes: int, batch_size: int | None = None) -> Any:
    """From pixels less mid grey to the scores that `Detector.decode` reads."""
    pixels = keras.Input((*detector.input_px[::-1], 3), batch_size)
    features = mobilenet(pixels) if settings.backbone == "mobilenetv4" else _csp_backbone(pixels, settings)
    all_small = detector.stride == 8 and max(map(max, detector.anchors_px)) <= _SMALL_ANCHOR_PX
    maps = neck(features, settings, 16 if all_small else COARSEST_STRIDE, detector.stride)
    return keras.Model(pixels, detection_heads(maps[detector.stride], len(detector.anchors_px), classes))


def neck(features: dict[int, Any], settings: Settings, coarsest: int, finest: int) -> dict[int, Any]:
    """Feature maps by stride. Coarse features, which see whole large objects, are carried down to the finer scales."""
    stride = coarsest
    maps = {stride: _csp(features[stride], f"neck{stride}", 2 * settings.width, settings.simam)}
    while stride // 2 >= finest:
        stride //= 2
        x = layers.Concatenate()([layers.UpSampling2D(interpolation="bilinear")(maps[2 * stride]), features[stride]])
        maps[stride] = _csp(x, f"neck{stride}", settings.width * {16: 3, 8: 2}[stride] // 2, settings.simam)
    return maps


def detection_heads(x: Any, anchors: int, classes: int, suffix: str = "") -> Any:
    """A head for each kind of output, so that the boxes do not share an int8 scale with far larger logits."""
    widths = dict(zip(_HEADS, (CONFIDENCE, 1, classes if classes > 1 else 0), strict=True))
    return layers.Concatenate()([_head(x, name + suffix, anchors, width) for name, width in widths.items() if width])


def _head(x: Any, name: str, anchors: int, width: int) -> Any:
    bias = keras.initializers.Constant(_EMPTY_LOGIT if name.startswith(CONFIDENCE_HEAD) else 0.0)
    kernel = keras.initializers.RandomNormal(stddev=0.01)
    logits = layers.Conv2D(anchors * width, 1, kernel_initializer=kernel, bias_initializer=bias, name=name)(x)
    return layers.Reshape((-1, width))(layers.Activation("sigmoid")(logits))


def load_network(run: Run, weights: str, batch_size: int | None = None) -> Any:
    settings = validate(Settings, run.info.settings, run.folder)
    detector = validate(DetectorSettings, run.info.front_end, run.folder)
    return load_weights(build_network(settings, detector, len(run.info.labels), batch_size), run.folder / weights)
