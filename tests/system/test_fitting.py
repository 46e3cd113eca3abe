"""Training that is interrupted, and training on several devices."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support.tiny_training import SCHEDULE, trained
from tests.support.two_devices import SMALL, TINY, on_two_devices, trains_on_two_devices
from training.run import Run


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


def test_two_devices_share_each_batch_and_learn_what_one_does(tmp_path):
    code = """
import keras, numpy as np
from tests.support.tiny_training import SCHEDULE, trained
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
from tests.support.tiny_training import SCHEDULE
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


def test_the_scalpel_trains_on_two_devices(scalpel_model, tmp_path):
    trains_on_two_devices(scalpel_model, "scalpel", tmp_path / "run")
