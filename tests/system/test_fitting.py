"""Training that is interrupted, and training on several devices."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pytest

from training.checkpoint import Checkpoint
from training.devices import new_network
from training.fitting import fit, labelling_goal
from training.folders import fingerprint
from training.run import Run
from training.schedule import Schedule

SCHEDULE = Schedule(epochs=4, epoch_size=45, batch_size=15, learning_rate=0.1)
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


def trained(path=None, schedule=SCHEDULE, stop_at_draw=None, dropout=0.2, shift=0.0, layers=()):
    """Its weights, its history, and how many batches it drew."""
    rng, draws = np.random.default_rng(1), []

    def draw(count):
        draws.append(count)
        if len(draws) == stop_at_draw:
            raise KeyboardInterrupt
        features = rng.normal(shift, 1, (count, 3)).astype(np.float32)
        return features, (features.sum(axis=1) > 0).astype(np.int64)

    def build():
        hidden = [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(dropout), *layers]
        return keras.Sequential([keras.Input((3,)), *hidden, keras.layers.Dense(2, "softmax")])

    network = new_network(build, schedule, threads=1)
    history, _ = fit(network, draw, labelling_goal(network, draw(32)), schedule, path and Checkpoint(path, rng))
    return np.concatenate([each.ravel() for each in network.get_weights()]), history, len(draws)


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path):
    weights, history, draws = trained()
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "c.npz", stop_at_draw=10)  # in the third epoch
    for spared_draws in (6, 12):  # and once more, after it has ended
        resumed = trained(tmp_path / "c.npz")
        np.testing.assert_array_equal(resumed[0], weights)
        assert resumed[1:] == (history, draws - spared_draws)


@pytest.mark.parametrize("other", [{"shift": 0.1}, {"schedule": SCHEDULE.model_copy(update={"weight_decay": 0})}, {}])
def test_other_data_other_settings_or_damage_start_afresh(tmp_path, caplog, other):
    _, _, draws = trained(path := tmp_path / "c.npz")
    if not other:
        path.write_bytes(path.read_bytes()[:100])
    assert trained(path, **other)[2] == draws
    assert "afresh" in caplog.text


def test_the_same_command_goes_on_after_a_kill(scalpel_model, tmp_path):
    arguments = ["train", "scalpel", scalpel_model.data, "--out", tmp_path / "run", *SMALL["scalpel"][1:], *TINY]
    command = [sys.executable, "-m", "edgewarden", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not (tmp_path / ".run.resume" / "first.npz").exists():
            time.sleep(0.01)
        first.send_signal(signal.SIGKILL)
    assert not (tmp_path / "run").exists()
    assert "Resuming after epoch" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert len(Run.open(tmp_path / "run").info.figures["history"]["loss"]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_corrected_label_makes_it_another_training_and_a_log_does_not(tmp_path):
    (tmp_path / "a.txt").write_text("stable")
    before = fingerprint([tmp_path])
    (tmp_path / "nohup.out").write_text("Training")
    assert fingerprint([tmp_path]) == before
    (tmp_path / "a.txt").write_text("chatter")
    assert fingerprint([tmp_path]) != before


def on_two_devices(code, *arguments):
    command = [sys.executable, "-c", ON_TWO_DEVICES + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    return done


def test_two_devices_share_each_batch_and_learn_what_one_does(tmp_path):
    code = """
import keras, numpy as np
from tests.system.test_fitting import SCHEDULE, trained
seen = set()
spy = keras.layers.Lambda(lambda x: seen.add(x.shape[0]) or x, output_shape=(4,))
even = SCHEDULE.model_copy(update={"batch_size": 14})
np.save(sys.argv[1], trained(schedule=even, dropout=0, layers=[spy])[0])
print(sorted(seen - {None}))
"""
    assert on_two_devices(code, tmp_path / "two.npy").stdout == "[7, 14]\n"  # the whole only to make the metrics
    alone, _, _ = trained(schedule=SCHEDULE.model_copy(update={"batch_size": 14}), dropout=0)
    np.testing.assert_allclose(np.load(tmp_path / "two.npy"), alone, atol=1e-3)


def test_two_devices_give_one_answer_for_each_example():
    code = """
import keras, numpy as np
from tests.system.test_fitting import SCHEDULE
from training.devices import new_network, predict
from training.fitting import scores_and_embeddings
from training.weights import EMBEDDING
def build():
    same = keras.layers.Dense(1, kernel_initializer="ones", name=EMBEDDING)
    return keras.Model(given := keras.Input((1,)), same(given))
network, examples = new_network(build, SCHEDULE, threads=1), np.arange(3.0)[:, None]
for answers in (predict(network, examples), *scores_and_embeddings(network, np.asarray, examples)):
    print(answers.ravel().tolist())
"""
    assert on_two_devices(code).stdout == "[0.0, 1.0, 2.0]\n" * 3


def trains_on_two_devices(made, name, run):
    (application, *settings), code = SMALL[name], "from edgewarden.cli import main; main()"
    told = on_two_devices(code, "train", application, made.data, "--out", run, *settings, *TINY).stderr
    assert "Sharing each batch among 2 devices" in told
    assert np.isfinite(Run.open(run).info.figures["history"]["val_loss"]).all()


def test_the_scalpel_trains_on_two_devices(scalpel_model, tmp_path):
    trains_on_two_devices(scalpel_model, "scalpel", tmp_path / "run")
