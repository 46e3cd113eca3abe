"""The data sets that `simulate` writes."""

import numpy as np
import soundfile

from edge_app.config.device import load_config
from edgewarden.commands.simulate import simulate
from training.boiler import furnace
from training.boiler import simulator as boiler_simulator
from training.boiler.furnace import RATE_HZ, SOOT_BLOWING
from training.boiler.simulator import NO_LEAK
from training.folders import is_simulated
from training.scalpel import simulator as scalpel_simulator
from training.sound.recordings import find_recordings


def test_the_simulator_labels_its_five_classes_and_soot_blowing(tmp_path, monkeypatch):
    monkeypatch.setattr(boiler_simulator, "_SENSORS", {"train": 2, "test": 1})
    stream = boiler_simulator.write_set(tmp_path, seed=0)
    for split in ("train", "test"):
        labels = {span.label for recording in find_recordings(tmp_path / split) for span in recording.spans}
        assert labels == {NO_LEAK, SOOT_BLOWING, *furnace.BANKS} and len(labels) == 6
    sound = soundfile.read(stream)[0]
    assert sound.shape[1] == len(load_config(tmp_path / "device.toml").monitor) == 4
    (blowing,) = (span for span in boiler_simulator.stream_spans(None) if span.label == SOOT_BLOWING)
    before, during = np.split(sound[: round(blowing.end_s * RATE_HZ)], [round(blowing.start_s * RATE_HZ)])
    assert (during.std(axis=0) > 1.3 * before.std(axis=0)).all()


def test_simulate_writes_a_marked_set_and_a_stream(tmp_path, monkeypatch):

    monkeypatch.setattr(scalpel_simulator, "_RECORDINGS", {"train": 3, "test": 1})
    simulate("scalpel", tmp_path / "data", 4)
    recordings = find_recordings(tmp_path / "data")
    assert [each.path.parent.name for each in recordings] == ["data", "test", "train", "train", "train"]
    assert {span.label for span in recordings[0].spans} == {"idle", "stable", "too_slow", "too_fast"}
    assert all(is_simulated(each.path) for each in recordings)
    assert len({each.path.read_bytes() for each in recordings}) == 5
