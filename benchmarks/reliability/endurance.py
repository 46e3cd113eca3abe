"""A real `run` of each application, all on one core with their broker, while another process loads the other core.

Each reads its simulated stream, repeated, as a paced file.

python -m benchmarks.reliability.endurance FOLDER... [--minutes N]    # as for benchmarks.speed.steps
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import typer

from firmware.bundle import read_bundle
from hw.source import Frame
from hw.video_file import open_frames
from tests.support.fake_board import install
from tests.support.mosquitto import Mosquitto
from tests.support.streams import stream_in, write_repeated
from training.conveyor.scene import FRAME_PX
from training.conveyor.simulator import RATE_HZ
from training.rivets import simulator


def _lengthened(stream: Path, folder: Path, seconds: float) -> Path:
    if stream.suffix == ".wav":
        return write_repeated(stream, folder / "stream.w64", seconds)
    if stream.suffix == ".csv":
        return simulator.write_stream(folder, np.random.default_rng(0), seconds)
    with closing(open_frames(stream)) as source:
        frames: list[Frame] = list(iter(source.read, None))
    path = folder / stream.name
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), RATE_HZ, FRAME_PX)
    for frame in islice(cycle(frames), round(seconds * RATE_HZ)):
        video.write(frame.image)
    video.release()
    return path


def main(folders: list[Path], minutes: float = 30) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.sched_setaffinity(0, [0])
        broker = stack.enter_context(closing(Mosquitto(Path(scratch))))
        configs = {}
        for folder in folders:
            bundle = read_bundle(folder / "model.ewb")
            name = bundle.manifest.application
            home = Path(scratch, name)
            home.mkdir()
            stream = _lengthened(stream_in(folder / "data"), home, 60 * minutes)
            monitor = f'monitor = [{{ name = "{name}", source = "file:{stream.name}", alarm_pin = "GPIO17" }}]'
            settings = f'state_dir = "state"\n{monitor}\ngpio.driver = "none"\nmqtt.url = "{broker.url}"'
            configs[name] = install(bundle, home, settings, device=name)
        # It yields to whatever else keeps that core busy.
        load = stack.enter_context(subprocess.Popen(["nice", "-n19", "taskset", "-c", "1", "sha256sum", "/dev/zero"]))
        stack.callback(load.kill)
        command = [sys.executable, "-m", "edgewarden", "run", "--config"]
        quiet = subprocess.DEVNULL
        for device in [subprocess.Popen([*command, path], stdout=quiet, stderr=quiet) for path in configs.values()]:
            if device.wait():
                raise RuntimeError(f"{device.args!r} failed")
    for name in configs:
        periods = [metrics for topic, metrics in broker.metrics if f"/{name}/" in topic]
        steps_ms = [metrics["step_ms"] for metrics in periods if metrics["step_ms"]]
        kinds = [event["kind"] for event in broker.events if event["device"] == name]
        figures = {
            "application": name,
            **{key: periods[-1][key] for key in ("steps", "decisions", "missed_deadlines", "dropped_frames", "hop_ms")},
            "missed_while_all_start": periods[0]["missed_deadlines"],
            "median_ms": np.median([each["p50"] for each in steps_ms]),
            "longest_ms": max(each["max"] for each in steps_ms),
            "alarms": kinds.count("alarm"),
            "health": kinds.count("health"),
        }
        print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
