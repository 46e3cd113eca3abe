"""An int8 model on the device's runtime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np

from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Features
from firmware.errors import FirmwareError
from firmware.manifest import Q15_ONE

# setup.cfg installs the old one on 32-bit Arm. It can serve on any system that LiteRT has no wheel for.
RUNTIME = "ai-edge-litert" if find_spec("ai_edge_litert") or not find_spec("tflite_runtime") else "tflite-runtime"
if RUNTIME == "tflite-runtime":
    from tflite_runtime.interpreter import Interpreter
else:
    from ai_edge_litert.interpreter import Interpreter


class Int8Model:
    """A TFLite model: features in, scores in Q15 out."""

    def __init__(self, content: bytes, name: str, threads: int = 1) -> None:
        self._name = name
        try:
            with _without_native_log():
                self._interpreter = Interpreter(model_content=content, num_threads=threads)
                self._interpreter.allocate_tensors()
            self._interpreter.invoke()  # the first takes several times as long, and should be no step's
            (given,) = self._interpreter.get_input_details()
            (produced,) = self._interpreter.get_output_details()
        except (RuntimeError, ValueError) as error:
            raise FirmwareError(f"{name}: the model does not load on this runtime ({error})") from error
        if given["dtype"] != np.int8 or produced["dtype"] != np.int8:
            raise FirmwareError(f"{name}: the model's input and output are not int8")
        self._input_index = given["index"]
        self._output_index = produced["index"]
        self._input_scale, self._input_zero = given["quantization"]
        scale, zero = produced["quantization"]
        scores = (np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float64) - zero) * scale
        self._q15_of_byte = np.rint(scores * Q15_ONE).clip(0, Q15_ONE - 1).astype(np.int32)

    def scores_q15(self, features: Features) -> Q15:
        quantized = features
        if features.dtype != np.int8 or (self._input_scale, self._input_zero) != (1, 0):
            steps = features / np.float32(self._input_scale)
            steps += self._input_zero
            quantized = np.rint(steps, out=steps).clip(-128, 127, out=steps).astype(np.int8)
        try:
            self._interpreter.set_tensor(self._input_index, quantized[None])
            self._interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            raise FirmwareError(f"{self._name}: the model does not run on this runtime ({error})") from error
        scores: Q15 = self._q15_of_byte.take(self._interpreter.get_tensor(self._output_index)[0].view(np.uint8))
        return scores

    def float_tensors(self) -> list[str]:
        tensors = self._interpreter.get_tensor_details()
        return [tensor["name"] for tensor in tensors if np.issubdtype(tensor["dtype"], np.floating)]


@contextmanager
def _without_native_log() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no switch for that."""
    saved = os.dup(2)
    null = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
