"""From normal sound alone, through a wrong alarm, to a model that no longer raises it."""

import json

import numpy as np
import soundfile

from edge_app.core.inference import Int8Model
from edgewarden.demo.broker import HOST
from firmware.bundle import MODEL, read_bundle
from tests.support.broker_rig import BrokerRig
from tests.support.processes import edgewarden, wait_for
from tests.support.streams import named_alarms
from tests.support.trained_models import TrainedModel
from training.alarm_scoring import spans_of
from training.scalpel import simulator
from training.scalpel.simulator import RATE_HZ
from training.sound.recordings import find_recordings
from training.sound.synthesis import shaped_noise

BRIEF = ("--set=epochs=3", "--set=epoch_size=12000", "--set=onsets=10", "--set=hops_per_frame=1")


def test_the_whole_loop(tmp_path, refusal):
    rng = np.random.default_rng(3)
    sound, _ = simulator.record(rng, [("stable", 60), ("too_slow", 3)])
    calm = sound[: 60 * RATE_HZ].reshape(20, -1)
    stall = sound[60 * RATE_HZ :]
    rush = shaped_noise(rng, 2 * len(stall), RATE_HZ, lambda hz: 1 / (1 + ((hz - 12_000) / 1500) ** 4)).reshape(2, -1)
    pump, later_pump = calm[:2] + np.float32(2 * calm.std() * rush)  # a brief model wavers on a fainter one
    (tmp_path / "normal/stable").mkdir(parents=True)
    for index, take in enumerate(calm[2:-2]):
        soundfile.write(tmp_path / f"normal/stable/{index}.wav", take, RATE_HZ)
    (tmp_path / "shift").mkdir()
    spans = spans_of([("stable", 3), ("stall", 3), ("stable", 6)], RATE_HZ)
    simulator.write_recording(shift := tmp_path / "shift/a.wav", np.r_[calm[-1], stall, calm[-2], later_pump], spans)
    edgewarden("keygen", "--out", tmp_path / "site")
    first, second = (
        TrainedModel(None, *(tmp_path / name for name in (run, f"{run}.ewb", "site.key", "site.pub"))) for run in "12"
    )
    assert "invented faults" in edgewarden("train", "scalpel", tmp_path / "normal", "--out", first.run, *BRIEF)
    edgewarden("quantize", first.run, "--out", first.model, "--key", first.key)
    assert Int8Model(read_bundle(first.model).members[MODEL], "").float_tensors() == []

    assert "already exists" in refusal("replay", first.model, shift, "--labels", shift.with_suffix(".txt"))
    edgewarden("replay", first.model, shift, "--labels", tmp_path / "found.txt")
    (tmp_path / "found.wav").symlink_to(shift)
    found = find_recordings(tmp_path / "found.wav")[0].spans
    assert [span.label for span in found] == ["unusual"] * 2
    np.testing.assert_allclose([span[:2] for span in found], [(3, 6), (9, 12)], atol=0.9)

    room = shaped_noise(rng, 3 * RATE_HZ, RATE_HZ, lambda hz: 1 / (1 + hz / 200)) * calm.std() / 30
    assert named_alarms(read_bundle(first.model), np.r_[calm[-1], room]) == []  # a shutdown

    soundfile.write(tmp_path / "day.wav", np.r_[calm[-1], pump, np.tile(calm[-2], 20)], RATE_HZ)
    rig = BrokerRig(tmp_path, first)
    rig.configure(monitors='{name="cut", source="file:day.wav", keep_sound=true}')
    broker = ("--broker", f"mqtt://{HOST}:{rig.port}")
    with rig.broker(), rig.device():
        wait_for(lambda: list(tmp_path.rglob("evidence/cut/*.json")))
        assert "no marked scalpel alarm" in refusal(
            "collect", "scalpel", *broker, "--all", "--out", tmp_path / "marked"
        )
        assert "is wrong" in refusal("mark", "cart", "--right", "--label", "Stable", *broker)
        edgewarden("mark", "cart", "--wrong", *broker)
        assert "1 wrong and 0 right" in edgewarden("collect", "scalpel", *broker, "--all", "--out", tmp_path / "marked")
        assert rig.messages("reply")[-1]["ok"]
    edgewarden("train", "scalpel", tmp_path / "marked", "--init", first.run, "--out", second.run, *BRIEF)
    edgewarden("quantize", second.run, "--out", second.model)
    compare = ("evaluate", second.model, shift.parent, "--against", first.model)
    figures = json.loads(edgewarden(*compare, "--json"))
    assert [(each["false_alarms"], each["missed"]) for each in (figures["against"], figures)] == [(1, 0), (0, 0)]
    assert figures["auc"] > 0.95
    assert "a.wav: false alarms 1 -> 0" in edgewarden(*compare)
