"""A camera model's whole step in reference invokes: its time over one int8 MobileNetV2 at 224 px, each on one thread.

python -m benchmarks.step_cost MODEL.ewb RECORDING [--config device.toml]
"""

import json
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import typer

import training  # noqa: F401  quietens TensorFlow
from edge_app.config import load_config
from edge_app.monitor import Monitor
from edge_app.site import ANYWHERE
from edge_app.timing import summarize_ms
from firmware.bundle import read_bundle
from hw.video_file import open_frames

FRAME_PX = (792, 592)


def reference_model() -> bytes:
    """With random weights, which take as long as trained ones."""
    import keras
    import tensorflow as tf

    network = keras.applications.MobileNetV2(input_tensor=keras.Input((224, 224, 3), 1), weights=None)
    for layer in network.layers:  # or the activations would fade to nothing, and the scales with them
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.beta.assign(np.ones(layer.beta.shape))
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[np.random.default_rng(0).random((1, 224, 224, 3), np.float32)]]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def main(model: Path, recording: Path, config: Path | None = None, steps: int = 600) -> None:
    from ai_edge_litert.interpreter import Interpreter

    monitor = Monitor(read_bundle(model), load_config(config).choose_monitor(None) if config else ANYWHERE)
    reference = Interpreter(model_content=reference_model(), num_threads=1)
    reference.allocate_tensors()
    steps_s, invokes_s = [], []
    with closing(open_frames(recording)) as source:
        # In turns, so that a machine whose speed wanders slows both alike.
        for frame in islice(iter(source.read, None), steps):
            sized = replace(frame, image=np.asarray(cv2.resize(frame.image, FRAME_PX), np.uint8))
            started_s = time.perf_counter()
            decided = [step for step in monitor.feed([sized]) if step.scores_q15 is not None]
            stepped_s = time.perf_counter()
            reference.invoke()
            if decided:
                steps_s.append(stepped_s - started_s)
                invokes_s.append(time.perf_counter() - stepped_s)
    invokes = np.percentile(steps_s, [50, 95]) / np.median(invokes_s)
    figures = {"steps": len(steps_s), "step_ms": summarize_ms(steps_s), "reference_ms": summarize_ms(invokes_s)["p50"]}
    print(json.dumps({**figures, "reference_invokes": {"p50": round(invokes[0], 2), "p95": round(invokes[1], 2)}}))


if __name__ == "__main__":
    typer.run(main)
