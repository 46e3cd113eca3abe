"""The alarm figures in a bundle are those that a replay of the same sound gives."""

from dataclasses import replace

import numpy as np
import soundfile

from edge_app.offline.replay import Replayer
from hw.source import SoundBlock
from quantize.release import release
from training.alarm_scoring import AlarmTally, LabelledStream, spans_of
from training.run import Run
from training.scalpel import simulator
from training.scalpel.recipe import ScalpelRecipe
from training.sound.recordings import write_track

ALARM_FIGURES = ("false_alarms", "missed", "faults", "reaction_ms")


def fault_then_stuck_card():
    """The network calls the repeated buffer normal. Only the input check keeps the alarm from clearing."""
    plan = [("stable", 1.5), ("too_fast", 1.0), ("stable", 3.0)]
    sound, spans = simulator.record(np.random.default_rng(1), plan)
    stuck_from = round(spans[2].start_s * simulator.RATE_HZ)
    buffer = sound[stuck_from + 1024 : stuck_from + 3072].copy()
    sound[stuck_from:] = np.resize(buffer, len(sound) - stuck_from)
    return LabelledStream([SoundBlock(sound[:, None], simulator.RATE_HZ, 0.0)], spans_of(plan, simulator.RATE_HZ))


def test_quantize_evaluate_and_replay_agree_where_the_input_check_holds_an_alarm(scalpel_model, tmp_path, monkeypatch):
    run = Run.open(scalpel_model.run)
    data = ScalpelRecipe().release_data(run)
    streams = [*map(data.as_sensor_input, data.streams[:2]), fault_then_stuck_card()]
    data = replace(data, streams=streams, rooms=(), as_sensor_input=lambda stream: stream)
    monkeypatch.setattr(ScalpelRecipe, "release_data", lambda *_: data)
    bundle = release(run, "model")

    replayed = AlarmTally()
    for number, stream in enumerate(streams):
        path = tmp_path / f"{number}.wav"
        soundfile.write(path, np.concatenate([block.samples for block in stream.blocks]), simulator.RATE_HZ, "FLOAT")
        write_track(path, stream.spans)
        replayer = Replayer(bundle)
        changes_s = []
        for step in replayer.play(replayer.recording_at(path).open()):
            if bool(step.standing) != len(changes_s) % 2:
                changes_s.append(step.at_s)
        replayed.add(stream.spans, bundle.manifest.normal, changes_s)
    assert len(changes_s) % 2 == 1, "the alarm should still stand at the end of the stuck card's stream"
    assert replayed.false_alarms >= 1
    quicker = bundle.manifest.figures["quicker_rules"]
    assert quicker
    assert all(each["false_alarms"] >= 1 for each in quicker), "the stuck card holds the alarm under any rule"

    evaluated = ScalpelRecipe().evaluate(bundle, tmp_path, None, None)
    for key in ALARM_FIGURES:
        assert bundle.manifest.figures[key] == replayed.figures()[key] == evaluated[key], key
