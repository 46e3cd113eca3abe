"""The boiler through every stage, on a small simulated set."""

import json
import subprocess

import numpy as np
import pytest
import soundfile

from edge_app.config.device import load_config
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from edge_app.offline.replay import Replayer
from edgewarden.demo.broker import HOST
from firmware.bundle import read_bundle
from hw.source import SoundBlock
from tests.support.boiler_sound import LEAK, sound_of
from tests.support.broker_rig import BrokerRig
from tests.support.events import besides_health, warning_causes, with_failures
from tests.support.page import add_console, browsing
from tests.support.processes import edgewarden, wait_for
from training.boiler.furnace import RATE_HZ
from training.boiler.simulator import NO_LEAK


@pytest.fixture
def rig(tmp_path, boiler_model):
    return BrokerRig(tmp_path, boiler_model)


def test_the_report_and_the_int8_figures(boiler_model):
    report = (boiler_model.run / "report.html").read_text()
    assert all(text in report for text in ("UAP", "UAR", "macro F1", "Confusion matrix", "Reaction time", "simulated"))
    figures = json.loads(edgewarden("evaluate", boiler_model.model, boiler_model.data, "--json"))
    assert min(figures["uap"], figures["uar"]) > 0.85
    assert (figures["missed"], figures["reaction_ms"]["count"]) == (0, 8)
    assert 2000 < figures["reaction_ms"]["p50"] < 3500
    # Half a second apart in spans of 4 s and of 3 s
    assert np.sum(figures["confusion"]) == pytest.approx(4 * (3 * 4 + 2), abs=4)
    assert json.loads(edgewarden("bench", boiler_model.model, "--steps", 20, "--json"))["hop_ms"] == 200


def events_of(boiler_model, tmp_path, sound):
    soundfile.write(tmp_path / "card.wav", sound, RATE_HZ, subtype="FLOAT")
    bundle = read_bundle(boiler_model.model)
    replayer = Replayer(bundle, {f"s{channel}": Site(channel=channel) for channel in range(sound.shape[1])})
    steps = replayer.play(replayer.recording_at(tmp_path / "card.wav").open())
    return [(step.monitor, event) for step in steps for event in step.events]


@pytest.mark.parametrize("calm_s", [6, 0.01])
def test_the_nearest_sensor_is_named_and_not_the_one_with_most_gain(boiler_model, tmp_path, calm_s):
    sound = sound_of([(NO_LEAK, calm_s), (LEAK, 6), (NO_LEAK, 2)], (8, 0, 60))
    sound *= np.array([2, 1, 1]) * 0.02 / sound.std(axis=0)
    events = events_of(boiler_model, tmp_path, sound)
    alarms = {name: event for name, event in events if event.kind == "alarm"}
    assert {name: (event.label, event.details["best_sensor"]) for name, event in alarms.items()} == {
        "s0": (LEAK, "s1"),
        "s1": (LEAK, "s1"),
    }
    assert alarms["s0"].message.startswith("Sensor 's0': This sounds like a leak in the superheater.")
    assert "2 sensors hear it, 's1' best" in alarms["s0"].message
    assert [event.at_s > calm_s + 6 for _, event in events if event.kind == "clear"] == [True, True]


@pytest.mark.parametrize(("distance_db", "growth_db", "gain"), [(5, 25, 1), (-15, 0, 1), (0, 0, 0.03)])
def test_a_leak_that_grows_or_starts_loud_or_is_heard_faintly_stays_a_leak(boiler_model, distance_db, growth_db, gain):
    sound = gain * sound_of([(NO_LEAK, 4), (LEAK, 12)], [distance_db], growth_db=growth_db)
    monitor = Monitor(bundle := read_bundle(boiler_model.model))
    steps = list(monitor.feed([SoundBlock(sound, RATE_HZ, 0)]))
    kinds = [event.kind for step in steps for event in step.events if event.kind != "health"]
    assert (kinds[0], set(kinds[1:])) == ("alarm", {"worse"} if growth_db else set())
    decisions = [step for step in steps if not step.observed]
    assert {bundle.manifest.labels[step.scores_q15.argmax()] for step in decisions[-45:]} <= set(bundle.manifest.faults)


def test_a_puff_raises_nothing_and_a_dead_channel_only_its_own_failure(boiler_model, tmp_path):
    sound = sound_of([(NO_LEAK, 4), (LEAK, 1), (NO_LEAK, 4)], (0, 0))
    sound[3 * RATE_HZ :, 1] = 0
    ((name, event),) = events_of(boiler_model, tmp_path, sound)
    assert (name, event.status, event.cause, event.at_s < 4.3) == ("s1", "failure", "silence", True)


def test_suppression_raises_nothing_clears_nothing_and_still_notices_deafness(boiler_model):
    monitor = Monitor(read_bundle(boiler_model.model))
    position = 0

    def hear(state, seconds, is_suppressed, gain=1):
        nonlocal position
        monitor.suppress(100 * is_suppressed, "a test", position)
        block = SoundBlock(gain * sound_of([(state, seconds)]), RATE_HZ, position)
        position += seconds
        kinds = [event.kind for step in monitor.feed([block]) for event in step.events]
        return kinds, monitor.state()["alarm"]

    assert hear(LEAK, 3.5, False) == ([], "normal")
    assert hear(LEAK, 5, True) == ([], "suppressed")
    assert hear(LEAK, 1.5, False) == ([], "normal")  # the confirmation starts again
    assert hear(LEAK, 2, False) == (["alarm"], "active")
    assert hear(NO_LEAK, 3, True) == ([], "active")
    assert hear(NO_LEAK, 1, False) == (["clear"], "normal")
    assert hear(NO_LEAK, 2, True, gain=0) == (["health"], "unknown")


def configure(rig, **monitors):
    tables = ", ".join(f'{{name="{name}", {keys}}}' for name, keys in monitors.items())
    rig.configure(monitors=tables, names="*")


def test_a_device_with_several_sensors_of_which_some_fail(rig, boiler_model):
    sound = sound_of([(NO_LEAK, 4), (LEAK, 4), (NO_LEAK, 1.5)], (60, 0, 7))
    soundfile.write(rig.folder / "two.wav", sound[:, :2], RATE_HZ)
    soundfile.write(rig.folder / "one.wav", sound[:, 2], RATE_HZ)
    configure(
        rig,
        far='source="file:two.wav", channel=0, alarm_pin="GPIO5"',
        near='source="file:two.wav", channel=1, alarm_pin="GPIO6"',
        beside='source="file:one.wav", alarm_pin="GPIO7"',
        unplugged='source="alsa:absent"',
        misnamed='source="file:absent.wav"',
    )
    with rig.broker(), rig.device() as device:
        wait_for(lambda: sum(event["kind"] == "clear" for event in rig.events()) == 2)
        assert device.poll() is None
        live = [event for event in with_failures(rig.events()) if event.get("cause") != "no_samples"]
        assert warning_causes(rig.events()) <= {"missed_deadlines"}
        states = wait_for(lambda: [state for state in rig.messages("beside/state") if state["alarm"] == "active"])
    assert sorted((event["monitor"], event.get("cause") or event.get("best_sensor", "clear")) for event in live) == [
        ("beside", "clear"),
        ("beside", "near"),
        ("misnamed", "unusable"),
        ("near", "clear"),
        ("near", "near"),
        ("unplugged", "device_lost"),
    ]
    assert states[0]["best_sensor"] == "near"
    assert [rig.levels(f"GPIO{pin}") for pin in (5, 6, 7)] == [[False], *[[False, True, False]] * 2]
    assert [monitor.index for monitor in load_config(rig.config).monitor] == [0, 1, 2, 3, 4]


def test_two_channels_of_one_card_through_libasound(rig):
    card = 'source="alsa:mic"'
    configure(rig, far=f'{card}, channel=0, alarm_pin="GPIO5"', near=f'{card}, channel=1, alarm_pin="GPIO6"')
    with rig.device():
        rig.board.play(sound_of([(NO_LEAK, 3), (LEAK, 4)], (60, 0)), RATE_HZ, 320)
        wait_for(lambda: any(rig.levels("GPIO6")))
        assert rig.levels("GPIO5") == [False]


def test_replay_takes_the_monitors_of_one_source(rig, boiler_model, refusal):
    soundfile.write(path := rig.folder / "two.wav", sound_of([(NO_LEAK, 3), (LEAK, 4)], (60, 0)), RATE_HZ)
    configure(rig, a0='source="alsa:a", channel=0', a1='source="alsa:a", channel=1', b='source="alsa:b"')
    command = ("replay", boiler_model.model, path, "--config", rig.config)
    assert "do not share a source" in refusal(*command)
    assert json.loads(edgewarden(*command, "--monitor", "a*", "--json"))["best_sensor"] == "a1"


def test_a_pin_and_a_command_suppress_for_a_bounded_time(rig):
    soundfile.write(rig.folder / "leak.wav", sound_of([(LEAK, 40)]), RATE_HZ)
    source = 'source="file:leak.wav"'
    configure(rig, wired=f'{source}, suppress_pin="GPIO24", suppress_limit_s=6', told=source)
    (rig.folder / "GPIO24").touch()  # and it sticks

    def send(*options, **command):
        address = ("-h", HOST, "-p", str(rig.port), "-t", "edgewarden/cart/command", "-q", "1")
        subprocess.run(["mosquitto_pub", *address, *options, "-m", json.dumps(command)], check=True)

    def told(monitor):
        events = with_failures(rig.messages(f"{monitor}/event", qos="1"))
        return [event.get("cause") or event["kind"] for event in events]

    with rig.broker():
        send("-r", command="suppress", seconds=900, id="stale")
        with rig.device():
            assert "retained" in wait_for(lambda: rig.messages("reply"))[0]["error"]
            send(command="suppress", monitor="told", seconds=5000, id="blow", by="soot blower 4")
            wait_for(lambda: "alarm" in told("wired"))
            assert (told("wired"), told("told")) == (["suppress", "limit", "alarm"], ["suppress"])
            assert rig.messages("told/state")[-1]["alarm"] == "suppressed"
            send(command="resume")
            wait_for(lambda: "alarm" in told("told"))
    assert told("told") == ["suppress", "ended", "alarm"]
    assert rig.messages("reply")[1] == {"id": "blow", "ok": True, "seconds": {"told": 900}}
    assert besides_health(rig.messages("told/event"))[0]["by"] == "soot blower 4"
    assert warning_causes(rig.events()) <= {"missed_deadlines"}


def test_the_console_shows_all_sensors_and_turns_to_the_nearest(rig):
    sound = sound_of([(NO_LEAK, 6), (LEAK, 50)], (60, 8, 0))
    soundfile.write(rig.folder / "card.wav", sound, RATE_HZ)
    monitors = (f'{{name="s{channel}", source="file:card.wav", channel={channel}}}' for channel in range(3))
    rig.configure(monitors=", ".join(monitors), names="*")
    with browsing(add_console(rig)) as page, rig.device():
        page.open()
        wait_for(lambda: page.texts(".tile .word") == ["NORMAL", "ALARM", "ALARM"])
        page.shows(".tile:last-child .note", "Hears it best")
        page.shows("#focus", "s2")
        page.shows("#scores", LEAK)
        page.browser.find_element("css selector", ".tile").click()
        page.shows("#focus", "s0")
