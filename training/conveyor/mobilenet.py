"""MobileNetV4-Conv-Small as a backbone, with the ImageNet weights that timm publishes."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from hw.errors import InputError

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])
_IMAGENET_SPREAD = 255 * np.array([0.229, 0.224, 0.225])
_NORM_EPSILON = 1e-5
_KERNEL_RMS = 0.4
# Name, channels, kernel and stride. The first three find edges, which no data set changes, and they are the
# slowest to train.
_STEM = (("conv_stem", 32, 3, 2), ("0.0", 32, 3, 2), ("0.1", 32, 1, 1), ("1.0", 96, 3, 2), ("1.1", 64, 1, 1))
_FROZEN = 3
# Channels, and for each block its first and middle depthwise kernels (0 for none) and its inner channels.
_STAGES = {
    2: (96, ((5, 5, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (3, 0, 384))),
    3: (128, ((3, 3, 576), (5, 5, 512), (0, 5, 512), (0, 5, 384), (0, 3, 512), (0, 3, 512))),
}


class FoldedConv(keras.layers.Layer):
    """A convolution with its batch norm folded in, which trains half again as fast on a CPU.

    The kernel is kept at one size, with a fixed gain for each channel. The learning rate that suits the new
    layers then moves these by a small share.
    """

    def __init__(self, source: str, channels: int | None, size: int, stride: int, relu: bool, **options: Any) -> None:
        super().__init__(name=f"imagenet_{source.replace('.', '_')}", **options)
        self.source = source
        self._channels = channels
        self._size = size
        self._stride = stride
        self._relu = relu

    def build(self, shape: tuple[int, ...]) -> None:
        inputs = shape[-1]
        outputs = self._channels or shape[-1]
        kernel_shape = (self._size, self._size, inputs, self._channels or 1)
        self.kernel = self.add_weight(kernel_shape, "ones", name="pretrained_kernel")
        self.gain = self.add_weight(
            (1, 1, 1, outputs) if self._channels else (1, 1, inputs, 1), "ones", trainable=False
        )
        self.bias = self.add_weight((outputs,), "zeros", name="bias")

    def call(self, x: Any) -> Any:
        padding = "same"
        if self._stride > 1:  # PyTorch pads both sides alike, and TensorFlow does not
            margin = self._size // 2
            x = ops.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
            padding = "valid"
        kernel = self.kernel * self.gain
        if self._channels:
            x = ops.conv(x, kernel, self._stride, padding)
        else:
            x = ops.depthwise_conv(x, kernel, self._stride, padding)
        x = x + self.bias
        return ops.relu(x) if self._relu else x

    def load_torch_weights(self, kernel: NDArray[Any], bias: NDArray[Any]) -> None:
        """`kernel` is laid out as PyTorch has it."""
        gain = np.sqrt(np.square(kernel).mean(axis=(1, 2, 3), keepdims=True)) / _KERNEL_RMS + 1e-12
        order = (2, 3, 1, 0) if self._channels else (2, 3, 0, 1)
        self.kernel.assign((kernel / gain).transpose(order))
        self.gain.assign(gain.transpose(order))
        self.bias.assign(bias)


class Shortcut(keras.layers.Layer):
    """Adds a block's input to its output. `equalize` may give the two different scales, and sets `ratio` to match."""

    ratio: NDArray[np.float32] | None = None

    def call(self, block_input: Any, block_output: Any) -> Any:
        return (block_input if self.ratio is None else block_input * self.ratio) + block_output


def mobilenet(pixels: Any) -> dict[int, Any]:
    """Features by stride, from pixels less mid grey."""
    x = pixels
    for index, (name, channels, size, stride) in enumerate(_STEM):
        x = FoldedConv(name, channels, size, stride, relu=True, trainable=index >= _FROZEN)(x)
    features = {8: x}
    for stage, (channels, blocks) in _STAGES.items():
        for index, (first, middle, inner) in enumerate(blocks):
            name = f"{stage}.{index}"
            y = FoldedConv(f"{name}.dw_start", None, first, 1, relu=False)(x) if first else x
            y = FoldedConv(f"{name}.pw_exp", inner, 1, 1, relu=True)(y)
            if middle:
                y = FoldedConv(f"{name}.dw_mid", None, middle, 1 if index else 2, relu=True)(y)
            y = FoldedConv(f"{name}.pw_proj", channels, 1, 1, relu=False)(y)
            x = Shortcut(name=f"shortcut_{stage}_{index}")(x, y) if index else y
        features[2 * max(features)] = x
    return features


def download_weights() -> dict[str, NDArray[Any]]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        return load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except Exception as error:  # the hub, its HTTP client and the file reader each have their own
        raise InputError(
            f"{REPOSITORY}: cannot be downloaded from huggingface.co ({type(error).__name__}); "
            "connect once, or train from scratch with --set backbone=csp"
        ) from error


def load_imagenet(network: keras.Model, tensors: dict[str, NDArray[Any]]) -> None:
    for layer in (layer for layer in network.layers if isinstance(layer, FoldedConv)):
        is_first = layer.source == "conv_stem"
        if is_first:
            conv = "conv_stem"
            norm = "bn1"
        else:
            conv = f"blocks.{layer.source}.conv"
            norm = f"blocks.{layer.source}.bn" if "_" in layer.source else f"blocks.{layer.source}.bn1"
        scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _NORM_EPSILON)
        kernel = tensors[f"{conv}.weight"] * scale[:, None, None, None]
        bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
        if is_first:  # it was trained on standardized pixels, red first
            kernel = kernel / _IMAGENET_SPREAD[:, None, None]
            bias = bias + kernel.sum(axis=(2, 3)) @ (128 - _IMAGENET_MEAN)
            kernel = kernel[:, ::-1]
        layer.load_torch_weights(kernel, bias)
