"""A model's whole step in reference invokes: its time over one int8 MobileNetV2 at 224 px, each on one thread.

For rivets, a step is one rivet with its share of all the work on its row.

python -m benchmarks.step_cost MODEL.ewb RECORDING [--config device.toml]
"""

import json
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from edge_app.config import load_config
from edge_app.monitor import Monitor
from edge_app.site import ANYWHERE
from edge_app.timing import summarize_ms
from firmware.bundle import read_bundle
from hw.source import Block, Frame
from quantize.convert import to_int8

FRAME_PX = (792, 592)


def reference_model() -> bytes:
    """With random weights, which take as long as trained ones."""
    import keras

    network = keras.applications.MobileNetV2(input_tensor=keras.Input((224, 224, 3), 1), weights=None)
    for layer in network.layers:  # or the activations would fade to nothing, and the scales with them
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.beta.assign(np.ones(layer.beta.shape))
    return to_int8(network, np.random.default_rng(0).random((1, 224, 224, 3), np.float32))


def _full_sized(block: Block) -> Block:
    if not isinstance(block, Frame):
        return block
    return replace(block, image=np.asarray(cv2.resize(block.image, FRAME_PX), np.uint8))


def main(model: Path, recording: Path, config: Path | None = None, steps: int = 600) -> None:
    from ai_edge_litert.interpreter import Interpreter

    monitor = Monitor(read_bundle(model), load_config(config).choose_monitors(None)[0] if config else ANYWHERE)
    reference = Interpreter(model_content=reference_model(), num_threads=1)
    reference.allocate_tensors()
    steps_s, invokes_s = [], []
    with closing(monitor.application.open_recording(recording, monitor.site)) as source:
        # In turns, so that a machine whose speed wanders slows both alike.
        spent_s = 0.0  # since the last decision, so that blocks which only fill a hop count too
        for block in map(_full_sized, iter(source.read, None)):
            started_s = time.perf_counter()
            decided = [step for step in monitor.feed([block]) if step.scores_q15 is not None]
            spent_s += (stepped_s := time.perf_counter()) - started_s
            if decided:
                reference.invoke()
                invokes_s.append(time.perf_counter() - stepped_s)
                steps_s.append(spent_s / len(decided))
                spent_s = 0.0
            if len(steps_s) > steps:
                break
    del steps_s[0]  # it filled the window
    invokes = np.percentile(steps_s, [50, 95]) / np.median(invokes_s)
    figures = {"steps": len(steps_s), "step_ms": summarize_ms(steps_s), "reference_ms": summarize_ms(invokes_s)["p50"]}
    print(json.dumps({**figures, "reference_invokes": {"p50": round(invokes[0], 2), "p95": round(invokes[1], 2)}}))


if __name__ == "__main__":
    typer.run(main)
