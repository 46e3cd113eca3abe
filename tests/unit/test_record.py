"""What `record` writes, and which labels it takes."""

import cv2
import numpy as np
import pytest

from edge_app.apps.sound.recorder import SoundRecorder
from edge_app.apps.vision.recorder import FrameRecorder
from edge_app.recording.block_json import from_json, to_json
from hw.source import Frame, SoundBlock
from tests.support.conveyor import belt


@pytest.mark.parametrize("label", ["../up", "a/b", ".hidden", "Test", "", "a\nb", "=1+1"])
def test_a_label_stays_inside_the_set(label, refusal):
    assert "cannot be a label" in refusal("record", "--label", label)


def test_lost_sound_starts_a_new_file():
    noise = np.float32(np.random.default_rng(0).normal(0, 0.05, (96_000, 1)))
    recorder = SoundRecorder("a", None)
    files = [recorder.take(SoundBlock(noise, 48_000, start_s)) for start_s in (0, 2, 5)] + [recorder.finish()]
    assert [list(each) for each in files] == [[], [], ["a-1.wav"], ["a-2.wav"]]
    assert "was lost" in next(iter(recorder.warnings))


def test_only_distinct_frames_are_kept():
    rng = np.random.default_rng(0)
    recorder = FrameRecorder("a", "lump")
    lump = belt(0, (300, 200, 460, 340))
    scenes = [belt(0), belt(0), lump, np.zeros_like(lump), belt(0), np.uint8(0.9 * lump), belt(333)]
    frames = [
        Frame(cv2.add(scene, rng.integers(3, size=scene.shape, dtype=np.uint8)), at_s)
        for at_s, scene in enumerate(scenes)
    ]
    kept = [recorder.take(from_json(to_json(frame))) for frame in frames]
    assert [at for at, files in enumerate(kept) if files] == [0, 2, 6]
    assert list(kept[0]) == ["images/a-00001.jpg", "classes.txt"]
    assert "black" in next(iter(recorder.warnings))
