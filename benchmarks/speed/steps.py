"""Each application's whole step on one thread, beside a reference invoke and its float network on other runtimes.

Our step has everything: the front end, health, the judge, and the blocks that only fill a hop. For rivets it is one
rivet with its share of all the work on its row. A peer has a plain front end, which is our own code run on each whole
window, and nothing after the network but the decoding of boxes.

python -m benchmarks.speed.steps FOLDER...

Each folder has run/, model.ewb and data/ from `simulate`. `make bench` makes them.
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import typer
from numpy.typing import NDArray

from benchmarks.speed import peers
from edge_app.apps.conveyor.application import Conveyor
from edge_app.apps.rivets.application import Rivets
from edge_app.apps.rivets.cutting import cut_row
from edge_app.apps.rivets.gates import RowBuffer, UnfitRowError
from edge_app.apps.sound.application import SoundApplication
from edge_app.apps.vision.picture import size_of
from edge_app.core.inference import Int8Model
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from firmware.bundle import MODEL, read_bundle
from hw.scan_file import read_scan
from hw.sound_file import SoundFileSource
from hw.source import Block, Source
from quantize.fuse import fused
from tests.support.streams import stream_in
from training.applications import recipe_of
from training.devices import start_tensorflow
from training.images.scoring import to_q15
from training.run import Run
from training.subsampling import thinned

_ROUNDS = 9
_MAX_BLOCKS = 1250
_MAX_FRAMES = 100
_PEER_STEPS = 40
_OURS = "Edgewarden"
_REFERENCE = "reference"
_PLAIN = "ONNX Runtime"

Round = Callable[[], int]  # does some steps, and says how many


def _first_blocks(source: Source[Block], count: int) -> list[Any]:
    with closing(source):
        return list(islice(iter(source.read, None), count))


class _Workload:
    """The same input for every runtime."""

    def __init__(self, folder: Path) -> None:
        self.monitor = Monitor(read_bundle(folder / "model.ewb"))
        application = self.monitor.application
        stream = stream_in(folder / "data")
        if isinstance(application, SoundApplication):
            source = SoundFileSource(stream, application.audio_spec.block_s)  # in the blocks of a live source
            blocks = _first_blocks(source, _MAX_BLOCKS)
            self._blocks = [replace(block, samples=block.samples[:, :1].copy()) for block in blocks]
        else:
            count = _MAX_FRAMES if isinstance(application, Conveyor) else _MAX_BLOCKS
            self._blocks = _first_blocks(application.open_recording(stream, Site()), count)
        self._rows = list(read_scan(stream)) if isinstance(application, Rivets) else []

    def ours(self) -> int:
        self.monitor.reset()
        return sum(step.scores_q15 is not None for block in self._blocks for step in self.monitor.feed([block]))

    def raw(self) -> Iterator[NDArray[Any]]:
        """Batches of raw windows."""
        application = self.monitor.application
        if isinstance(application, SoundApplication):
            length = application.audio_spec.window_samples
            sound = np.concatenate([block.samples[:, 0] for block in self._blocks])
            yield from (sound[None, at : at + length] for at in thinned(range(len(sound) - length), _PEER_STEPS))
        elif isinstance(application, Rivets):
            settings = application.settings
            for row in self._rows:
                buffer = RowBuffer(settings.gating)
                buffer.extend(row.readings)
                try:
                    yield cut_row(buffer.curves(), settings.signature, settings.rivets_per_row)
                except UnfitRowError:
                    continue
        else:
            yield from (frame.image[None] for frame in thinned(self._blocks, _PEER_STEPS))

    def peer(self, infer: peers.Infer) -> int:
        application = self.monitor.application
        steps = 0
        for raw in self.raw():
            for features in application.features(raw).astype(np.float32):
                scores = infer(features[None])[0]
                steps += 1
                if isinstance(application, Conveyor):
                    application.detector.decode(
                        to_q15(scores), size_of(raw[0]), self.monitor.manifest.alarm_rule.off_q15
                    )
        return steps


def _repeat(work: Callable[[], object], times: int = 20) -> int:
    for _ in range(times):
        work()
    return times


def _medians_ms(rounds: Mapping[str, Round]) -> dict[str, float]:
    """In turns, so that a machine whose speed wanders slows all alike."""
    found: dict[str, list[float]] = {name: [] for name in rounds}
    for _ in range(_ROUNDS):
        for name, work in rounds.items():
            started_s = time.perf_counter()
            steps = work()
            found[name].append(1000 * (time.perf_counter() - started_s) / steps)
    return {name: float(np.median(times_ms)) for name, times_ms in found.items()}


def _measure(folder: Path, reference: Callable[[], object]) -> dict[str, str]:
    workload = _Workload(folder)
    run = Run.open(folder / "run")
    network = recipe_of(run.info.application).load_network(run, run.final_weights, batch_size=1)
    float_tflite = peers.as_float_tflite(network)
    runtimes = {
        _PLAIN: peers.on_onnx_runtime(float_tflite),
        f"{_PLAIN}, given our fused graph": peers.on_onnx_runtime(peers.as_float_tflite(fused(network))),
        "Float TFLite": peers.on_tflite(float_tflite),
        "`tf.function`": peers.on_tensorflow(network),
    }
    features = workload.monitor.application.features(next(workload.raw()))[0]
    floats = features[None].astype(np.float32)
    for infer in runtimes.values():
        np.testing.assert_allclose(infer(floats), network(floats), atol=2e-3)
    int8 = Int8Model(workload.monitor.bundle.members[MODEL], folder.name)
    ms = _medians_ms(
        {
            _OURS: workload.ours,
            _REFERENCE: partial(_repeat, reference),
            **{name: partial(workload.peer, infer) for name, infer in runtimes.items()},
            "int8 alone": partial(_repeat, partial(int8.scores_q15, features)),
            "float alone": partial(_repeat, partial(runtimes[_PLAIN], floats)),
        }
    )
    return {
        "A step, in ms": run.info.application,
        _OURS: f"{ms[_OURS]:.2f}",
        "The same in reference invokes": f"{ms[_OURS] / ms[_REFERENCE]:.3f} of {ms[_REFERENCE]:.1f}",
        **{name: f"{ms[name]:.2f} ({ms[name] / ms[_OURS]:.1f}x)" for name in runtimes},
        f"The network alone: int8, and {_PLAIN}": f"{ms['int8 alone']:.2f} and {ms['float alone']:.2f}",
    }


def main(folders: list[Path]) -> None:
    start_tensorflow(0, threads=1)
    with redirect_stdout(sys.stderr):  # the converter lists every weight
        reference = peers.reference_invoke()
        columns = [_measure(folder, reference) for folder in folders]
    lines = [f"| {name} | {' | '.join(column[name] for column in columns)} |" for name in columns[0]]
    print(lines[0], "|---" * (1 + len(columns)) + "|", *lines[1:], sep="\n")


if __name__ == "__main__":
    typer.run(main)
