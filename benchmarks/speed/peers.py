"""A float network on other runtimes, each on one thread."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from quantize.convert import to_int8

Infer = Callable[[NDArray[Any]], NDArray[Any]]  # a batch of one


def on_tflite(content: bytes) -> Infer:
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    given = interpreter.get_input_details()[0]["index"]
    produced = interpreter.get_output_details()[0]["index"]

    def infer(features: NDArray[Any]) -> NDArray[Any]:
        interpreter.set_tensor(given, features)
        interpreter.invoke()
        return interpreter.get_tensor(produced)

    return infer


def as_float_tflite(network: keras.Model) -> bytes:
    return bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())


def on_onnx_runtime(float_tflite: bytes) -> Infer:
    """By way of TFLite, since tf2onnx garbles an unrolled GRU that it takes straight from Keras 3."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "float.tflite")
        path.write_bytes(float_tflite)
        model, _ = tf2onnx.convert.from_tflite(str(path), opset=17)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    name = session.get_inputs()[0].name
    return lambda features: session.run(None, {name: features})[0]


def on_tensorflow(network: keras.Model) -> Infer:
    traced = tf.function(network, input_signature=[tf.TensorSpec(network.input.shape)])
    return lambda features: traced(features).numpy()


def reference_invoke() -> Callable[[], object]:
    """int8 MobileNetV2 at 224 px, with random weights, which take as long as trained ones."""
    network = keras.applications.MobileNetV2(input_tensor=keras.Input((224, 224, 3), 1), weights=None)
    for layer in network.layers:  # or the activations would fade to nothing, and the scales with them
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.beta.assign(np.ones(layer.beta.shape))
    pixels = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)
    infer = on_tflite(to_int8(network, pixels))
    quantized = (127 * pixels).astype(np.int8)
    return lambda: infer(quantized)
