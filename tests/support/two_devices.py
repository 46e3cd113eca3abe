"""Training with the CPU split into two logical devices, as with two GPUs."""

import subprocess
import sys

import numpy as np

from tests.support.paths import ROOT
from training.run import Run

ON_TWO_DEVICES = """
import sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""
TINY = ("--set=epochs=2", "--set=epoch_size=64", "--set=batch_size=16")
SMALL = {
    "scalpel": ("scalpel", "--set=layers=1", "--set=units=8", "--set=steps=3"),
    "conveyor": ("conveyor", "--set=backbone=csp", "--set=width=16", "--set=input_px=64", "--set=refit=false"),
    "rivets": ("rivets", "--set=rbm_epochs=1", "--set=pso_rounds=1", "--set=lstm=none"),
}


def on_two_devices(code, *arguments):
    command = [sys.executable, "-c", ON_TWO_DEVICES + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done


def trains_on_two_devices(made, name, run):
    application, *settings = SMALL[name]
    code = "from edgewarden.cli import main; main()"
    told = on_two_devices(code, "train", application, made.data, "--out", run, *settings, *TINY).stderr
    assert "Sharing each batch among 2 devices" in told
    assert np.isfinite(Run.open(run).info.figures["history"]["val_loss"]).all()
