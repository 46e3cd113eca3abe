import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from edgewarden import cli
from firmware.bundle import read_bundle
from training.folders import mark_simulated
from training.scalpel import simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A model is trained in only one worker."""
    for item in items:
        for trained in {"scalpel_model", "conveyor_model", "boiler_model", "rivet_model"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(trained))


def edgewarden(*arguments, **options):
    """Run the real command, and return what it printed."""
    command = [sys.executable, "-m", "edgewarden", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass
class TrainedModel:
    data: Path
    run: Path
    model: Path
    key: Path
    public_key: Path


@pytest.fixture(scope="session")
def scalpel_model(tmp_path_factory):
    """The whole default network, trained briefly on a small simulated set, quantized and signed."""
    folder = tmp_path_factory.mktemp("scalpel")
    made = TrainedModel(*(folder / name for name in ("data", "run", "model.ewb", "demo.key", "demo.pub")))
    rng = np.random.default_rng(5)
    plan = [("idle", 0.5), ("stable", 0.8), ("too_fast", 0.7), ("stable", 0.8), ("too_slow", 0.7)]
    for split, count in (("train", 25), ("test", 3)):
        (made.data / split).mkdir(parents=True)
        for index in range(count):
            simulator.write_recording(made.data / split / f"cut{index}.wav", *simulator.record(rng, plan))
    mark_simulated(made.data)
    edgewarden("train", "scalpel", made.data, "--out", made.run, "--set", "epochs=3", "--set", "onsets=30")
    edgewarden("keygen", "--out", folder / "demo")
    edgewarden("quantize", made.run, "--out", made.model, "--key", made.key)
    return made


@pytest.fixture(scope="session")
def bundle(scalpel_model):
    return read_bundle(scalpel_model.model)


@pytest.fixture(scope="session")
def cut():
    """Three and a half seconds on an unseen blade, too fast from 1.5 s to 2 s."""
    return simulator.record(np.random.default_rng(11), [("stable", 1.5), ("too_fast", 0.5), ("stable", 1.5)])[0]


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Run a command that must fail, and return its one line."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["edgewarden", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        assert isinstance(stopped.value.code, str)
        assert "\n" not in stopped.value.code
        assert capsys.readouterr().out == ""
        return stopped.value.code

    return run
