"""Input on which a monitor could be wrong while it looks healthy. The models are real, and the input is simulated."""

import numpy as np
import pytest

from edge_app.core.monitor import Monitor
from edge_app.core.standby import CONTRADICTED_AFTER_S, ENDED_AFTER_S
from firmware.bundle import read_bundle
from hw.source import SoundBlock
from hw.video_file import open_frames
from tests.support.events import kinds_besides_health
from tests.support.paths import RELEASED
from training.alarm_scoring import spans_of
from training.boiler import furnace
from training.scalpel.simulator import RATE_HZ, record

BOILER_HZ = furnace.RATE_HZ


@pytest.fixture(scope="module")
def boiler():
    """It was never taught a loud leak or a missing machine, so only the monitor's own checks can be right."""
    return read_bundle(RELEASED / "bundles" / "boiler.ewb")


def cutting(*plan):
    return record(np.random.default_rng(11), plan)[0]


def tubes(*plan, leak_db=5):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(furnace, "_LEAK_DB", (leak_db, leak_db))
        return furnace.record(np.random.default_rng(1), spans_of(plan, BOILER_HZ))[:, 0]


def play(monitor, sound, rate_hz=RATE_HZ):
    block = SoundBlock(sound.astype(np.float32)[:, None], rate_hz, monitor.at_s)
    size = rate_hz // 4
    blocks = [
        SoundBlock(block.samples[at : at + size], rate_hz, block.start_s + at / rate_hz)
        for at in range(0, len(sound), size)
    ]
    return [event for step in monitor.feed(blocks) for event in step.events]


def test_a_leak_that_grows_goes_on_standing(boiler):
    plan = ("no_leak", 4), ("superheater", 26)
    faint = tubes(*plan)
    loud = tubes(*plan, leak_db=30)
    share = np.interp(np.arange(len(faint)) / BOILER_HZ, (10, 24), (0, 1)) ** 3
    monitor = Monitor(boiler)
    kinds = kinds_besides_health(play(monitor, faint + share * (loud - faint), BOILER_HZ))
    assert (set(kinds), monitor.state()["alarm"]) == ({"alarm", "worse"}, "active")


@pytest.mark.parametrize(("mains_hz", "fall"), [(50, 1), (50.1, 0.5), (49.5, 1), (60.4, 1.5)])
def test_mains_buzz_during_a_leak_is_ill_health_and_the_alarm_stands(boiler, mains_hz, fall):
    time_s = np.arange(6 * BOILER_HZ) / BOILER_HZ
    buzz = sum(np.sin(2 * np.pi * mains_hz * n * time_s) / n**fall for n in range(1, 120))
    buzz = 0.02 * buzz / buzz.std() + np.random.default_rng(0).normal(0, 1e-4, len(buzz))
    monitor = Monitor(boiler)
    events = play(monitor, np.r_[tubes(("no_leak", 4), ("superheater", 5)), buzz], BOILER_HZ)
    assert set(kinds_besides_health(events)) == {"alarm"}
    assert (monitor.state()["alarm"], monitor.state()["cause"]) == ("active", "hum")


def test_a_machine_that_is_heard_above_a_deep_hum_is_monitored(bundle):
    sound = cutting(("stable", 2), ("too_fast", 1), ("stable", 2))
    sound += 3 * sound.std() * np.sin(2 * np.pi * 50 * np.arange(len(sound)) / RATE_HZ)
    events = play(Monitor(bundle), sound)
    assert "hum" not in [event.cause for event in events]
    assert "alarm" in kinds_besides_health(events)


@pytest.mark.parametrize("loop_s", [0.005, 0.064, 0.3, 1.0])
@pytest.mark.parametrize("application", ["scalpel", "boiler"])
def test_a_card_that_repeats_a_buffer_is_a_failure(bundle, boiler, application, loop_s):
    model, sound, rate_hz = {
        "scalpel": (bundle, cutting(("stable", 3)), RATE_HZ),
        "boiler": (boiler, tubes(("no_leak", 3)), BOILER_HZ),
    }[application]
    monitor = Monitor(model)
    events = play(monitor, np.r_[sound, np.resize(sound[-round(loop_s * rate_hz) :], 4 * rate_hz)], rate_hz)
    (event,) = [event for event in events if event.kind == "health"]
    assert (event.status, event.cause, event.at_s <= 5) == ("failure", "looped", True)


@pytest.mark.parametrize("input_problem", ["clipping", "unfamiliar"])
def test_a_second_fault_is_announced_after_an_ack_though_the_input_fails_its_check(bundle, input_problem):
    sound = cutting(("stable", 2), ("too_fast", 1), ("stable", 3), ("too_fast", 1))
    tone = sound.std() * np.sin(2 * np.pi * 900 * np.arange(len(sound)) / RATE_HZ)
    sound = (100 * sound).clip(-1, 1) if input_problem == "clipping" else sound + tone
    monitor = Monitor(bundle)
    first = play(monitor, sound[: 3 * RATE_HZ])
    monitor.acknowledge("Kim", "noon")
    assert (monitor.state()["cause"], monitor.outputs.horn) == (input_problem, False)
    second = play(monitor, sound[3 * RATE_HZ :])
    assert (kinds_besides_health(first), kinds_besides_health(second), monitor.outputs.horn) == (
        ["alarm"],
        ["alarm"],
        True,
    )
    assert len({event.alarm_id for event in first + second if event.kind == "alarm"}) == 2


def test_a_commands_standby_is_ill_health_and_then_ends_while_the_machine_works(bundle):
    monitor = Monitor(bundle)
    monitor.set_standby(True, "Kim")
    events = play(monitor, cutting(("stable", 5), ("too_fast", 7)))
    assert [event.cause or event.kind for event in events] == ["not_at_rest", "running", "recovered", "alarm"]
    assert [event.at_s for event in events] == pytest.approx([CONTRADICTED_AFTER_S, *[ENDED_AFTER_S] * 3], abs=1)


def test_a_cut_running_wire_shows_and_ends_no_alarm(bundle):
    monitor = Monitor(bundle)
    sound = cutting(("stable", 1), ("too_fast", 13))
    play(monitor, sound[: 2 * RATE_HZ])
    assert kinds_besides_health(monitor.note_running_pin(False) + play(monitor, sound[2 * RATE_HZ :])) == ["standby"]
    assert [monitor.state()[key] for key in ("alarm", "health", "cause")] == ["active", "failure", "not_at_rest"]
    assert [event.cause for event in monitor.note_running_pin(True)] == [None, "recovered"]


def test_a_belt_that_runs_in_standby_shows():
    monitor = Monitor(read_bundle(RELEASED / "bundles" / "conveyor.ewb"))
    monitor.set_standby(True, "Kim")
    frames = list(iter(open_frames(RELEASED / "inputs" / "conveyor.mp4").read, None))
    first = frames[0]
    rng = np.random.default_rng(0)
    for speed_px, causes in ((0, []), (9, ["not_at_rest"])):
        events = []
        for count in range(120):
            image = np.roll(first.image, speed_px * count, axis=1) + rng.integers(3, size=first.image.shape, dtype="u1")
            frame = type(first)(image, monitor.at_s + 0.1)
            events += [event for step in monitor.feed([frame]) for event in step.events]
        assert [event.cause for event in events] == causes


def test_a_boiler_that_falls_to_a_faint_rumble_is_ill_health_until_a_reset(boiler):
    sound = tubes(("no_leak", 6), ("superheater", 5), ("no_leak", 10))
    sound[11 * BOILER_HZ :] /= 12
    monitor = Monitor(boiler)
    assert set(kinds_besides_health(play(monitor, sound[: 16 * BOILER_HZ], BOILER_HZ))) == {"alarm"}
    assert monitor.state()["cause"] == "faint"
    monitor.reset_alarm("Kim", monitor.at_s)
    play(monitor, sound[16 * BOILER_HZ :], BOILER_HZ)
    assert monitor.state()["cause"] != "faint"


@pytest.mark.parametrize("gain_db", [-16, 12])
def test_an_alarm_clears_when_good_cutting_follows_at_another_level(bundle, gain_db):
    sound = cutting(("stable", 1), ("too_slow", 1), ("stable", 1.2)) * 10 ** (-gain_db / 40)
    sound[2 * RATE_HZ :] *= 10 ** (gain_db / 20)
    assert [event.kind for event in play(Monitor(bundle), sound)] == ["alarm", "clear"]
