"""Each way of going deaf is noticed by name within two seconds, and none clears an alarm."""

import numpy as np
import pytest

from edge_app.core.monitor import Monitor
from hw.source import SoundBlock
from training.scalpel.simulator import RATE_HZ, record

RNG = np.random.default_rng(0)
TIME_S = np.arange(3 * RATE_HZ) / RATE_HZ
NOISE = RNG.standard_normal(len(TIME_S))


def sound_of(*plan):
    return record(np.random.default_rng(11), plan)[0]


FAULTS = {
    "silence": ("failure", 0 * NOISE),
    "stuck": ("failure", 0 * NOISE + 0.4),
    "hiss": ("failure", 3e-4 * NOISE + 1e-3 * np.sin(2 * np.pi * 50 * TIME_S)),
    "looped": ("failure", np.resize(sound_of(("stable", 0.02)), len(NOISE))),
    "hum": ("out_of_spec", 1e-4 * NOISE + sum(0.02 / n * np.sin(2 * np.pi * 59.9 * n * TIME_S) for n in range(1, 99))),
    "clipping": ("out_of_spec", (300 * sound_of(("stable", 3))).clip(-1, 1)),
    "unfamiliar": (
        "out_of_spec",
        1e-4 * NOISE + sum(0.03 * np.sin(2 * np.pi * hz * TIME_S) for hz in (900, 3100, 11_000)),
    ),
}


def play(monitor, *sounds, lose_every=0):
    sound = np.concatenate(sounds).astype(np.float32)[:, None]
    start_s = monitor.at_s
    blocks = [
        SoundBlock(sound[at : at + 2560], RATE_HZ, start_s + at / RATE_HZ, bool(lose_every and count % lose_every == 0))
        for count, at in enumerate(range(0, len(sound), 2560), 1)
    ]
    return [event for step in monitor.feed(blocks) for event in step.events]


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_within_two_seconds_and_ends_by_itself(bundle, cause):
    monitor = Monitor(bundle)
    (status, sound) = FAULTS[cause]
    (event,) = [event for event in play(monitor, sound_of(("stable", 1)), sound) if event.kind == "health"]
    assert (event.status, event.cause) == (status, cause)
    assert event.at_s <= 3
    assert monitor.state()["alarm"] in ("unknown", "active")
    play(monitor, sound_of(("stable", 4)))
    assert (monitor.state()["health"], monitor.state()["alarm"]) == ("ok", "normal")


@pytest.mark.parametrize("cause", FAULTS)
def test_no_fault_clears_a_standing_alarm(bundle, cause):
    monitor = Monitor(bundle)
    events = play(monitor, sound_of(("stable", 1), ("too_fast", 0.55)), FAULTS[cause][1])
    assert "clear" not in [event.kind for event in events]
    assert monitor.state()["alarm"] == "active"
    assert "clear" in [event.kind for event in play(monitor, sound_of(("stable", 4)))]


def test_repeated_overruns_are_reported_though_decisions_come(bundle):
    events = play(Monitor(bundle), sound_of(("stable", 3)), lose_every=10)
    assert [(event.status, event.cause) for event in events] == [("out_of_spec", "overruns")]


def test_a_cut_through_every_state_raises_no_health_event(bundle):
    sound = sound_of(("idle", 3), ("stable", 3), ("too_fast", 3), ("too_slow", 3), ("stable", 3), ("idle", 3))
    assert [event.kind for event in play(Monitor(bundle), sound)] == ["alarm", "alarm", "clear"]


def test_standby_raises_nothing_for_a_machine_that_is_off_but_still_watches_the_sensor(bundle):
    monitor = Monitor(bundle)
    play(monitor, sound_of(("stable", 0.5), ("too_fast", 0.5)))
    assert [event.kind for event in monitor.set_standby(True, "test")] == ["standby"]
    events = play(monitor, FAULTS["silence"][1], FAULTS["hiss"][1], sound_of(("too_slow", 1)))
    assert [event.kind for event in events] == ["clear"]
    assert [monitor.state()[key] for key in ("alarm", "alarm_state", "health")] == ["standby", "returned", "ok"]
    assert [event.cause for event in play(monitor, FAULTS["stuck"][1], sound_of(("idle", 2)))] == ["stuck", "recovered"]
    monitor.set_standby(False, "test")
    assert [event.kind for event in play(monitor, sound_of(("stable", 0.5), ("too_fast", 0.5)))] == ["alarm"]
