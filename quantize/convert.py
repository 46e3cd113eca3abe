"""Keras to full int8, in a child process: the converter can crash, and it writes all over the terminal."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from edge_app.core.interfaces import Features
from edge_app.system.child_environment import child_environment
from quantize.gate import GateError
from training.applications import recipe_of
from training.run import Run

_INPUTS = "inputs.npz"
_MODEL = "model.tflite"
_FLOAT_SCORES = "float_scores.npy"
_TIMEOUT_S = 1800


def convert(run: Run, weights: str, calibration: Features, examples: Features) -> tuple[bytes, Features]:
    """The int8 model, and the float network's scores for `examples`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / _INPUTS, calibration=calibration, examples=examples)
        command = [sys.executable, "-m", __name__, str(run.folder.absolute()), weights]
        try:
            child = subprocess.run(
                command, cwd=folder, env=child_environment(), capture_output=True, errors="replace", timeout=_TIMEOUT_S
            )
        except subprocess.TimeoutExpired as error:
            raise GateError(f"the converter did not finish in {_TIMEOUT_S} s") from error
        if child.returncode < 0:
            raise GateError(f"the converter crashed with signal {-child.returncode}")
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2].removeprefix("hw.errors.InputError: ")
            raise GateError(f"the conversion failed ({cause[:300]})")
        return (folder / _MODEL).read_bytes(), np.load(folder / _FLOAT_SCORES)


def _convert_here(run: Run, weights: str) -> None:
    from quantize.fuse import fused

    recipe = recipe_of(run.info.application)
    inputs = np.load(_INPUTS)
    calibration = inputs["calibration"].astype(np.float32)
    examples = inputs["examples"]
    if inputs["calibration"].dtype == np.int8:  # with its whole range seen, the model takes such input as it is
        calibration[0].flat[:2] = -128, 127
    np.save(_FLOAT_SCORES, recipe.load_network(run, weights).predict(examples, batch_size=32, verbose=0))
    network = recipe.load_network(run, weights, batch_size=1)
    recipe.adapt_to_int8(network, calibration)
    Path(_MODEL).write_bytes(to_int8(fused(network), calibration))


def to_int8(network: Any, calibration: Features) -> bytes:
    """Convert the network in this process."""
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([features[None]] for features in calibration)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.int8
    converter.inference_output_type = tf.int8
    return bytes(converter.convert())


if __name__ == "__main__":
    _convert_here(Run.open(Path(sys.argv[1])), sys.argv[2])
