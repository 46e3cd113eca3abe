"""Simulated sets and videos. As in the published data, only oversized lumps are labelled."""

import csv
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.apps.vision.boxes import Boxes, centres, sides
from hw.errors import InputError
from hw.source import Image
from hw.video_file import open_frames
from training.conveyor.coal import OVERSIZED_MM
from training.conveyor.scene import FRAME_PX, MARKS_MM, MARKS_PX, VIEW_MM, Lump, Scene
from training.folders import mark_simulated

RATE_HZ = 25
LABEL = "lump"
SITE_TOML = f"""frame_px = {json.dumps(FRAME_PX)}
roi = [[0, 150], [792, 470]]
scale = {{ px = {json.dumps(MARKS_PX)}, mm = {json.dumps(MARKS_MM)} }}
oversize_mm = 300
"""
_SHIFTS = {"train": 180, "test": 20}
_FRAMES_PER_SHIFT = 10
_STICKS_AT_MM = 900
_STREAM_S = 24.0


class Arrival(NamedTuple):
    """An oversized lump in a video."""

    at_s: float  # when it is put on the conveyor, just out of view
    size_mm: float
    stuck_s: float = 0.0  # how long it stops in the middle of the view


class Shot(NamedTuple):
    """A simulated frame with its true boxes."""

    image: Image
    boxes: Boxes
    arrivals: list[int]  # which lump each box is


def film(
    rng: np.random.Generator, seconds: float, arrivals: Sequence[Arrival], halt: tuple[float, float] = (0, 0)
) -> Iterator[Shot]:
    """Frames from the camera that SITE_TOML describes. The conveyor stands still between the times in `halt`."""
    scene = Scene(rng)
    full_speed_mm_s = rng.uniform(1000, 1500)
    lumps: dict[int, Lump] = {}
    stuck_s = [arrival.stuck_s for arrival in arrivals]
    upcoming = 0
    travelled_mm = 0.0
    for count in range(round(seconds * RATE_HZ)):
        time_s = count / RATE_HZ
        speed_mm_s = 0.0 if halt[0] <= time_s < halt[1] else full_speed_mm_s
        travelled_mm += speed_mm_s / RATE_HZ
        while upcoming < len(arrivals) and arrivals[upcoming].at_s <= time_s:
            size_mm = arrivals[upcoming].size_mm
            lumps[upcoming] = scene.new_lump(size_mm, VIEW_MM[0] + 300 - size_mm)
            upcoming += 1
        for index, lump in lumps.items():
            if lump.along_mm >= _STICKS_AT_MM and stuck_s[index] > 0:
                stuck_s[index] -= 1 / RATE_HZ
            else:
                lump.along_mm += speed_mm_s / RATE_HZ
        lumps = {index: lump for index, lump in lumps.items() if lump.along_mm < VIEW_MM[1]}
        boxes, labelled = scene.boxes(list(lumps.values()))
        image = scene.render(time_s, travelled_mm, speed_mm_s, list(lumps.values()))
        yield Shot(image, boxes[labelled], np.array(list(lumps), int)[labelled].tolist())


def write_video(path: Path, shots: Iterator[Shot]) -> None:
    video = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), RATE_HZ, FRAME_PX)
    if not video.isOpened():
        raise InputError(f"{path}: OpenCV cannot write a video here")
    try:
        for shot in shots:
            video.write(shot.image)
    finally:
        video.release()


def write_stream(folder: Path, rng: np.random.Generator, seconds: float | None = None) -> Path:
    """Two lumps that pass and one that sticks, over and over, with a list of them beside the video."""
    seconds = seconds or _STREAM_S
    pattern = ((min(2.0, seconds / 10), 0.0), (7.0, 0.0), (12.0, 5.0))
    times = [(start_s + at_s, stuck_s) for start_s in np.arange(0, seconds, _STREAM_S) for at_s, stuck_s in pattern]
    arrivals = [
        Arrival(float(at_s), round(rng.uniform(*OVERSIZED_MM)), stuck_s) for at_s, stuck_s in times if at_s < seconds
    ]
    write_video(folder / "stream.mp4", film(rng, seconds, arrivals))
    _write_table(folder / "stream.csv", Arrival._fields, arrivals)
    return folder / "stream.mp4"


def write_images(folder: Path, rng: np.random.Generator, shifts: int) -> None:
    """A YOLO set. Each shift has its own lamps, dust and camera angle, and a third of its frames show no lump."""
    groups = []
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    for shift in range(shifts):
        shots = list(_stills(rng))
        for count, (shot, image) in enumerate(zip(shots, _as_recorded(shots), strict=True)):
            shares = np.hstack((centres(shot.boxes), sides(shot.boxes))) / np.array(2 * FRAME_PX)
            name = f"shift{shift:03}_{count}"
            (folder / "images" / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
            lines = (f"0 {x:.5f} {y:.5f} {width:.5f} {height:.5f}\n" for x, y, width, height in shares)
            (folder / "labels" / f"{name}.txt").write_text("".join(lines))
            groups.append((f"images/{name}.jpg", f"shift{shift:03}"))
    (folder / "classes.txt").write_text(f"{LABEL}\n")
    _write_table(folder / "groups.csv", ("file", "group"), groups)
    mark_simulated(folder)


def _stills(rng: np.random.Generator) -> Iterator[Shot]:
    scene = Scene(rng, jitter_px=10, mirrored=rng.random() < 0.5)
    for count in range(_FRAMES_PER_SHIFT):
        slots_mm = rng.permutation(np.arange(VIEW_MM[0] + 100, VIEW_MM[1] - 400, 750))[: rng.choice([0, 0, 1, 1, 2, 3])]
        lumps = [scene.new_lump(rng.uniform(*OVERSIZED_MM), slot + rng.uniform(-150, 300)) for slot in slots_mm]
        boxes, labelled = scene.boxes(lumps)
        yield Shot(scene.render(7.0 * count, 2000 * count, rng.uniform(0, 1500), lumps), boxes[labelled], [])


def _as_recorded(shots: Sequence[Shot]) -> list[Image]:
    """Training frames are picked from the camera's video, whose encoder wipes the texture from dark coal."""
    with tempfile.TemporaryDirectory() as scratch:
        write_video(Path(scratch, "shift.mp4"), iter(shots))
        with closing(open_frames(Path(scratch, "shift.mp4"))) as video:
            return [frame.image for frame in iter(video.read, None)]


def write_set(folder: Path, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    for split, shifts in _SHIFTS.items():
        write_images(folder / split, rng, shifts)
    mark_simulated(folder)
    (folder / "device.toml").write_text(
        '# For `edgewarden replay --config`: where the camera is.\ndevice = "simulated"\nstate_dir = "state"\n'
        f'trusted_keys = []\n\n[[monitor]]\nname = "conveyor"\nsource = "file:stream.mp4"\n{SITE_TOML}'
    )
    return write_stream(folder, rng)


def _write_table(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
