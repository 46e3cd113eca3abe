"""One briefly trained, quantized and signed model for each application, as pytest fixtures."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
import soundfile

from tests.support.boiler_sound import LEAK, sound_of
from tests.support.conveyor import belt
from tests.support.processes import edgewarden
from training.alarm_scoring import spans_of
from training.boiler.furnace import RATE_HZ
from training.boiler.simulator import NO_LEAK
from training.folders import mark_simulated
from training.rivets import simulator as rivet_simulator
from training.rivets.physics import NORMAL
from training.scalpel import simulator as scalpel_simulator
from training.sound.recordings import write_track

TRAINED_MODELS = {"scalpel_model", "boiler_model", "conveyor_model", "rivet_model"}


@dataclass
class TrainedModel:
    """The paths of a model, of what it was made from, and of the keys that it is signed with."""

    data: Path
    run: Path
    model: Path
    key: Path
    public_key: Path

    @classmethod
    def in_folder(cls, folder):
        return cls(*(folder / name for name in ("data", "run", "model.ewb", "demo.key", "demo.pub")))

    def build(self, application, *options):
        """Train on `data`, quantize and sign."""
        edgewarden("train", application, self.data, "--out", self.run, *options)
        edgewarden("keygen", "--out", self.key.with_suffix(""))
        edgewarden("quantize", self.run, "--out", self.model, "--key", self.key)


QUICK = ("backbone=csp", "width=16", "input_px=96", "epochs=3", "epoch_size=800", "mosaic_share=0", "refit=false")
CRACK = "foot_cross_severe"
BRIEF = [
    part for setting in ("epochs=3", "epoch_size=2048", "rbm_epochs=2", "pso_rounds=3") for part in ("--set", setting)
]


@pytest.fixture(scope="session")
def scalpel_model(tmp_path_factory):
    """The whole default network, trained briefly on a small simulated set, quantized and signed."""
    made = TrainedModel.in_folder(tmp_path_factory.mktemp("scalpel"))
    rng = np.random.default_rng(5)
    plan = [("idle", 0.5), ("stable", 0.8), ("too_fast", 0.7), ("stable", 0.8), ("too_slow", 0.7)]
    for split, count in (("train", 25), ("test", 3)):
        (made.data / split).mkdir(parents=True)
        for index in range(count):
            scalpel_simulator.write_recording(
                made.data / split / f"cut{index}.wav", *scalpel_simulator.record(rng, plan)
            )
    mark_simulated(made.data)
    made.build("scalpel", "--set", "epochs=3", "--set", "onsets=30")
    return made


@pytest.fixture(scope="session")
def boiler_model(tmp_path_factory):
    """The whole default network, trained briefly on two banks, quantized and signed."""
    made = TrainedModel.in_folder(tmp_path_factory.mktemp("boiler"))
    plan = [(NO_LEAK, 4), (LEAK, 4), (NO_LEAK, 3), ("economizer", 4)]
    for split, seeds in (("train", range(100, 130)), ("test", range(200, 204))):
        (made.data / split).mkdir(parents=True)
        for seed in seeds:
            path = made.data / split / f"{seed}.wav"
            soundfile.write(path, sound_of(plan, [seed % 10], seed), RATE_HZ)
            write_track(path, spans_of(plan, RATE_HZ))
    mark_simulated(made.data)
    brief = ("--set", "epochs=4", "--set", "epoch_size=1536", "--set", "onsets=10")
    made.build("boiler", *brief)
    return made


@pytest.fixture(scope="session")
def conveyor_model(tmp_path_factory):
    """A small network, trained briefly on plain pictures, quantized and signed."""
    made = TrainedModel.in_folder(tmp_path_factory.mktemp("conveyor"))
    rng = np.random.default_rng(5)
    for split, count in (("train", 90), ("test", 30)):
        (made.data / split).mkdir(parents=True)
        (made.data / split / "classes.txt").write_text("lump\n")
        for index in range(count):
            corner = rng.integers((600, 400))
            sides = rng.integers(90, 190, 2)
            box = [*corner.tolist(), *(corner + sides).tolist()] if index % 3 else None
            cv2.imwrite(str(made.data / split / f"{index}.jpg"), belt(rng.integers(3200), box))
            shares = np.r_[corner + sides / 2, sides] / (2 * (792, 592))
            (made.data / split / f"{index}.txt").write_text(" ".join(map(str, [0, *shares])) if box else "")
    mark_simulated(made.data)
    made.build("conveyor", *(f"--set={setting}" for setting in QUICK))
    return made


@pytest.fixture(scope="session")
def rivet_model(tmp_path_factory):
    """The whole default network, trained briefly on two plain defects, quantized and signed."""
    made = TrainedModel.in_folder(tmp_path_factory.mktemp("rivets"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rivet_simulator, "LABELS", (NORMAL, NORMAL, CRACK, "axial_severe"))
        for seed, (split, plates) in enumerate((("train", 20), ("test", 3))):
            rivet_simulator.write_plates(made.data / split, np.random.default_rng(seed), plates)
    made.build("rivets", *BRIEF)
    return made


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A model is trained in only one worker."""
    for item in items:
        for trained in TRAINED_MODELS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(trained))
