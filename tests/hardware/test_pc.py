"""The real `edgewarden run` on real kernel drivers. guest.py holds the checks."""

import shlex
import sys

import keras
import numpy as np

from edge_app.apps.conveyor.application import Conveyor
from edge_app.core.inference import Int8Model
from edge_app.offline.selftest import make_vectors, score_raw
from firmware import keys
from firmware.bundle import MODEL, Bundle
from firmware.manifest import AlarmRule, Manifest
from quantize.convert import to_int8
from tests.support.paths import ROOT
from tests.support.qemu import boot


def run_guest(folder, part, skips_waits=True):
    command = shlex.join([sys.executable, "-m", "tests.hardware.guest", str(folder), part])
    (script := folder / "guest.sh").write_text(f"cd {shlex.quote(str(ROOT))} && {command}\n")
    return boot(folder, f"script={script}", skips_waits)


def test_a_sound_card_the_pins_the_button_and_a_full_disk(cutter):
    assert "script ended with 0" in run_guest(cutter, "sound")


def test_a_camera_that_is_unplugged_and_comes_back(tmp_path):
    """With a detector that finds nothing, since only the driver is on trial."""
    key, _ = keys.generate(tmp_path / "key")
    settings = {
        "input_px": (64, 64),
        "frame_px": (320, 180),
        "stride": 16,
        "anchors_px": [(8, 8)] * 3,
        "taught_boxes": [(0, 0, 0.1, 0.1)],
    }
    application = Conveyor(settings)
    pixels = keras.Input((64, 64, 3), 1)
    scores = keras.layers.Conv2D(15, 16, 16, activation="sigmoid", bias_initializer=keras.initializers.Constant(-9))(
        pixels / 512
    )
    raw = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    model = to_int8(keras.Model(pixels, keras.layers.Reshape((-1, 5))(scores)), np.float32(application.features(raw)))
    rule = AlarmRule(alpha_q15=4096, on_q15=16_000, off_q15=8000, hold_ms=600)
    fields = {"model_version": "1", "application": "conveyor", "data": "simulated", "labels": ["lump"], "normal": []}
    manifest = Manifest(front_end=settings, hop_ms=40, alarm_rule=rule, **fields)
    members = {MODEL: model, **make_vectors(raw, score_raw(application, Int8Model(model, ""), raw))}
    bundle = Bundle.create("camera", manifest, members).signed(keys.load_private(key))
    (tmp_path / "camera.ewb").write_bytes(bundle.pack())
    # With skipped waits, reading OpenCV from a slow host can use up the time that `flash` allows a self-test.
    assert "script ended with 0" in run_guest(tmp_path, "camera", skips_waits=False)
