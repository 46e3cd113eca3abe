"""A monitor with a baseline: alone, and beside a model."""

import numpy as np
import pytest

from edge_app.core.baseline import fitting, trends
from edge_app.core.baseline.changes import PICTURE_SUFFIX
from edge_app.core.baseline.record import SUFFIX, Addition, parse_baseline
from edge_app.core.dial import Dial
from edge_app.core.site import Site
from tests.support import baselines
from tests.support.baselines import alarms_in, baseline_of, health_causes, monitor_with, observations_of, say_normal
from tests.support.toy_machine import RATE_HZ, Machine, filtered, tone, toned_pipeline

BASELINE = baseline_of([Machine().work(60)], RATE_HZ)
PROVISIONAL = BASELINE.changed(is_confirmed=False)
LEAD_S = 4


def play(monitor, *sounds):
    return baselines.play(monitor, np.concatenate(sounds), RATE_HZ)


def started(baseline=BASELINE, model=None, **options):
    monitor = monitor_with(baseline, model, **options)
    assert not play(monitor, Machine(2).work(LEAD_S))
    return monitor


def said(events):
    return [(event.kind, event.label or event.cause) for event in events]


def test_with_neither_model_nor_confirmed_baseline_it_shows_that_it_is_not_monitoring(machine):
    for baseline in (None, PROVISIONAL):
        monitor = monitor_with(baseline)
        assert health_causes(play(monitor, machine.work(5))) == ["no_model"]
        assert (monitor.outputs.fault, monitor.state()["alarm"]) == (True, "unknown")


@pytest.mark.parametrize(
    ("change", "kind", "within_hz"),
    [
        (lambda machine: machine.work(6) + tone(1300, 6, -10), "steady", 1300),
        (lambda machine: machine.work(6) + tone(2500, 6, 15), "steady", 2500),  # on a harmonic of the mains
        (lambda machine: machine.work(6) + machine.hiss(6, -10), "steady", 3000),
        (lambda machine: machine.work(6) + machine.knocks(6), "knocking", 1500),
        (lambda machine: machine.work(6, speed=1.15), "steady", 1020),
    ],
)
def test_a_departure_alarms_within_five_seconds_and_names_its_bands(machine, change, kind, within_hz):
    monitor = started()
    (alarm,) = play(monitor, change(machine))
    assert (alarm.label, alarm.priority) == ("unusual", "low")
    assert 2 < alarm.at_s - LEAD_S < 5
    bands = alarm.details["changed_bands"]
    assert any(band["kind"] == kind and band["from_hz"] < within_hz < band["to_hz"] for band in bands)
    assert monitor.outputs == (["unusual"], True, False, (), True)
    assert said(play(monitor, machine.work(5))) == [("clear", "unusual")]


def test_a_passing_noise_raises_nothing(machine, whine):
    assert not play(started(), *(piece for _ in range(5) for piece in (whine(2), machine.work(4))))


@pytest.mark.parametrize(("stroke_s", "most_alarms"), [(2.5, 1), (4, 2)])
def test_a_fault_in_one_stroke_of_a_cycle_alarms_and_then_stands(machine, whine, stroke_s, most_alarms):
    monitor = started()
    events = play(monitor, *(piece for _ in range(10) for piece in (whine(stroke_s), machine.work(stroke_s))))
    assert 1 <= len(alarms_in(events)) <= most_alarms
    assert monitor.alarm_label == "unusual"


def test_running_down_and_up_raises_nothing(machine):
    down = [machine.work(0.5, speed) * speed**2 + machine.room(0.5) for speed in np.linspace(1, 0.05, 30)]
    assert not play(started(), *down, machine.room(5), *down[::-1], machine.work(5))


def test_a_start_and_a_stop_in_the_learning_do_not_make_every_speed_normal(machine):
    down = [machine.work(0.5, speed) * speed**2 + machine.room(0.5) for speed in np.linspace(1, 0.05, 30)]
    baseline = baseline_of([np.concatenate([machine.room(10), *down[::-1], machine.work(90), *down])], RATE_HZ)
    assert said(play(monitor_with(baseline), 0.72 * machine.work(8, 0.85))) == [("alarm", "unusual")]


def test_a_learnt_pause_with_tones_is_rest_even_on_a_quieter_night_and_is_still_watched(machine):
    def pause(seconds):
        return machine.room(seconds) + tone(260, seconds, -35) + tone(640, seconds, -35)

    monitor = monitor_with(baseline_of([np.r_[machine.work(40), pause(30)]], RATE_HZ))
    assert not play(monitor, pause(8), pause(8) / 4)
    assert monitor.state()["at_rest"]
    assert said(play(monitor, pause(8) + machine.knocks(8) / 10)) == [("alarm", "unusual")]


def test_a_provisional_baseline_takes_a_level_that_glides_for_load(machine):
    gains = np.r_[np.geomspace(1, 1 / 5, 40 * RATE_HZ), np.full(15 * RATE_HZ, 1 / 5)]
    assert not play(started(PROVISIONAL, toned_pipeline()), gains * machine.work(55))


def test_a_slight_fault_that_returns_is_one_alarm_until_the_machine_stops(machine):
    def slight():
        return machine.work(14) + machine.hiss(14, -22)

    monitor = started()
    events = play(monitor, *(piece for _ in range(4) for piece in (slight(), machine.work(20))))
    assert [event.kind for event in events if event.kind != "drift"] == ["alarm", "clear", "alarm"]
    assert said(play(monitor, machine.room(14))) == [("clear", "unusual")]


def test_a_level_that_swings_hides_no_sensor_trouble(machine):
    def swinging(seconds):
        return machine.work(seconds) * 10 ** (3 * np.sin(2 * np.pi * np.arange(seconds * RATE_HZ) / RATE_HZ / 6) / 20)

    monitor = monitor_with(baseline_of([swinging(60)], RATE_HZ))
    assert said(play(monitor, swinging(6), swinging(12) / 10)) == [("health", "faint")]


def test_a_covered_sensor_on_a_machine_of_two_speeds_is_not_at_rest(machine):
    def cycles(count):
        return np.concatenate([machine.work(3, speed) for _ in range(count) for speed in (1, 0.6)])

    monitor = monitor_with(baseline_of([cycles(25)], RATE_HZ))
    play(monitor, filtered(cycles(10), "lowpass", 500) / 2)
    assert monitor.outputs.fault or monitor.outputs.alarms


def test_a_loud_moment_in_the_learning_does_not_make_work_count_as_rest(machine):
    baseline = baseline_of([np.r_[machine.hiss(60, -10) + machine.room(60), machine.hiss(6, 15)]], RATE_HZ)
    sound = machine.hiss(8, -10) + machine.room(8) + machine.knocks(8)
    assert said(play(monitor_with(baseline), sound)) == [("alarm", "unusual")]


def test_a_standby_that_is_left_on_does_not_hide_a_faulty_start(whine):
    monitor = started()
    monitor.set_standby(True, "Kim")
    events = play(monitor, whine(20))
    assert (health_causes(events), monitor.alarm_label) == (["not_at_rest"], "unusual")


def test_even_without_a_baseline_a_clogged_sensor_does_not_end_a_leaks_alarm(machine):
    monitor = started(None, toned_pipeline(is_always_at_work=True))
    clogged = filtered(machine.leak(10, -15, is_named=False), "lowpass", 400)
    events = play(
        monitor, machine.leak(5), np.r_[filtered(machine.leak(1.5), "lowpass", 400) + tone(3300, 1.5, -6), clogged]
    )
    assert said(events) == [("alarm", "leak"), ("health", "muffled")]


def test_a_stop_is_rest_and_ends_the_alarm_but_with_the_running_pin_high_it_is_ill_health(machine, whine):
    monitor = started()
    assert said(play(monitor, whine(6), machine.room(10))) == [("alarm", "unusual"), ("clear", "unusual")]
    assert monitor.state()["at_rest"]
    monitor.note_running_pin(True)
    assert health_causes(play(monitor, machine.room(5))) == ["no_machine"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sound: filtered(sound, "lowpass", 900), "muffled"),
        (lambda sound: sound / 8, "faint"),
        (lambda sound: sound * 8, "moved"),
    ],
)
@pytest.mark.parametrize("baseline", [BASELINE, PROVISIONAL])
def test_a_changed_sensor_is_ill_health_and_no_alarm(machine, change, cause, baseline):
    monitor = started(baseline, toned_pipeline())
    assert said(play(monitor, change(machine.work(14)))) == [("health", cause)]
    assert (monitor.outputs.fault, monitor.state()["alarm"]) == (True, "unknown")
    assert said(play(monitor, machine.work(5))) == [("health", "recovered")]


@pytest.mark.parametrize("failure", [lambda sound: filtered(sound, "lowpass", 600, 4), lambda sound: 0 * sound])
def test_a_sensor_that_fails_ends_no_alarm(machine, failure):
    for model in (None, toned_pipeline()):
        monitor = started(model=model)
        events = play(monitor, machine.leak(7), failure(machine.leak(12)))
        assert [event.kind for event in events] == ["alarm", "health"]


def test_where_the_machine_must_work_a_sensor_that_falls_off_ends_no_alarm(machine, whine):
    monitor = started()
    monitor.note_running_pin(True)
    assert said(play(monitor, whine(6), machine.room(15))) == [("alarm", "unusual"), ("health", "no_machine")]


@pytest.mark.parametrize("rest", ["gone", "idle"])
def test_a_model_that_takes_this_machine_for_stopped_does_not_deafen_its_baseline(machine, whine, rest):
    model = toned_pipeline()
    heard = model.situation
    model.situation = lambda: heard()._replace(rest=rest, is_plain_work=False)
    monitor = started(model=model)
    assert said(play(monitor, whine(6), machine.room(8))) == [("alarm", "unusual"), ("clear", "unusual")]


def test_beside_a_model_unusual_has_only_its_own_pin_and_gives_way_to_a_named_fault(machine, whine):
    monitor = started(model=toned_pipeline())
    (unusual,) = play(monitor, whine(6))
    assert monitor.outputs == ([], False, False, (), True)
    monitor.acknowledge("Kim", "")
    (leak,) = play(monitor, machine.leak(1) + tone(1300, 1, -6))
    assert (leak.label, leak.priority) == ("leak", "high")
    assert leak.at_s - LEAD_S - 6 < 0.35
    assert leak.alarm_id != unusual.alarm_id
    assert monitor.outputs == (["leak"], True, False, (), False)
    assert said(play(monitor, whine(6))) == [("clear", "leak"), ("alarm", "unusual")]
    assert monitor.outputs == ([], False, False, (), True)


def test_unusual_does_not_take_a_latched_fault_off_its_pin(machine, whine):
    monitor = started(model=toned_pipeline(), site=Site(latch=True))
    play(monitor, machine.leak(1), machine.work(4), whine(6))
    assert monitor.outputs == (["leak"], True, False, (), True)


def test_a_model_whose_only_fault_is_unusual_gives_the_baselines_alarm_its_pins_too(machine, whine):
    monitor = started(model=toned_pipeline(fault="unusual"))
    assert said(play(monitor, whine(10))) == [("alarm", "unusual")]
    assert monitor.outputs == (["unusual"], True, False, (), True)
    assert said(play(monitor, machine.work(5))) == [("clear", "unusual")]


def test_a_fault_that_the_model_loses_stands_until_the_sound_is_normal(machine):
    monitor = started(model=toned_pipeline())
    assert said(play(monitor, machine.leak(6), machine.leak(10, is_named=False))) == [("alarm", "leak")]
    assert said(play(monitor, machine.work(3))) == [("clear", "leak")]


def test_a_fault_in_a_brief_baseline_does_not_silence_the_model(machine):
    monitor = monitor_with(baseline_of([machine.leak(10)], RATE_HZ), toned_pipeline())
    assert said(play(monitor, machine.leak(10))) == [("alarm", "leak")]


@pytest.fixture(scope="module")
def misheard():
    """The baseline of a sensor whose normal sound has the tone by which the model knows a leak."""
    return baseline_of([Machine().leak(70)], RATE_HZ)


def test_a_steady_fault_that_is_the_sensors_learnt_sound_alarms_only_once_the_sound_changes(machine, misheard):
    monitor = monitor_with(misheard, toned_pipeline(is_always_at_work=True), dial=Dial(confirm_ms=4000))
    assert said(play(monitor, machine.leak(20))) == [("baseline", "leak")]
    assert said(play(monitor, machine.leak(9, 0))) == [("alarm", "unusual"), ("alarm", "leak")]
    assert monitor.outputs.horn


@pytest.mark.parametrize("doubt", ["provisional", "brief", "added", "can come and go"])
def test_no_other_baseline_overrules_a_model(machine, misheard, doubt):
    addition = Addition(id="a", by="Kim", time="")
    baseline = {
        "provisional": lambda: misheard.changed(is_confirmed=False),
        "brief": lambda: baseline_of([machine.leak(30)], RATE_HZ),
        "added": lambda: fitting.add(BASELINE, observations_of([machine.leak(70)], RATE_HZ), addition),
        "can come and go": lambda: misheard,
    }[doubt]()
    model = toned_pipeline(is_always_at_work=doubt != "can come and go")
    assert said(play(monitor_with(baseline, model, dial=Dial(confirm_ms=4000)), machine.leak(6))) == [("alarm", "leak")]


def test_a_provisional_baseline_gives_a_distance_and_no_alarm(whine):
    monitor = started(PROVISIONAL, toned_pipeline())
    assert not play(monitor, whine(15))
    assert monitor.baseline_watch.newest.distance > 2
    monitor.baseline_watch.use(BASELINE)
    assert said(play(monitor, whine(4))) == [("alarm", "unusual")]


@pytest.mark.parametrize(("swing", "doubt", "alarms"), [(0.6, 0, 0), (0.6, 0.2, 0), (0, 0, 0), (0, 0.2, 1)])
def test_soot_blowing_is_excused_unless_it_is_dead_steady_and_the_model_has_doubts(machine, swing, doubt, alarms):
    monitor = started(model=toned_pipeline(is_always_at_work=True))
    assert len(alarms_in(play(monitor, machine.soot(15, swing, doubt), machine.work(6)))) == alarms


def test_soot_blowing_that_clips_is_no_ill_health(machine):
    monitor = started(model=toned_pipeline(is_always_at_work=True))
    assert not play(monitor, 20 * machine.soot(10), machine.work(6))


def test_suppression_and_standby_hold_it_back_and_a_forgotten_standby_ends(machine, whine):
    monitor = started(site=Site(suppress_limit_s=60.0))
    monitor.suppress(60, "Kim", 0)
    assert not play(monitor, whine(8))
    monitor.suppress(0, "Kim", 1)
    assert not play(monitor, machine.work(4))
    monitor.set_standby(True, "Kim")
    events = play(monitor, machine.work(12))
    assert (health_causes(events), monitor.is_in_standby) == (["not_at_rest"], False)


def test_this_is_normal_ends_the_alarm_for_good_and_no_other(machine, whine):
    monitor = started()
    play(monitor, whine(6))
    say_normal(monitor)
    assert said(play(monitor, whine(10), machine.work(5), whine(10))) == [("clear", "unusual")]
    assert said(play(monitor, machine.leak(6))) == [("alarm", "unusual")]


def test_this_is_normal_adds_nothing_of_the_alarm_before(machine, whine):
    monitor = started()
    play(monitor, machine.leak(6), machine.work(4), whine(6))
    say_normal(monitor)
    assert said(play(monitor, machine.work(12), machine.leak(6))) == [("clear", "unusual"), ("alarm", "unusual")]


def test_an_alarm_stands_through_a_restart_a_reset_and_a_new_model(machine, whine):
    monitor = started(model=toned_pipeline())
    play(monitor, whine(6))
    monitor = monitor_with(BASELINE, toned_pipeline(), memory=monitor.memory)
    assert not play(monitor, whine(6))
    monitor.offer(toned_pipeline("2"))
    assert [event.kind for event in monitor.switch(monitor.at_s) + play(monitor, whine(6))] == ["update"]
    monitor.reset_alarm("Kim", monitor.at_s)
    assert said(play(monitor, whine(4))) == [("alarm", "unusual")]


@pytest.mark.parametrize("baseline", [BASELINE, None])
def test_a_fault_that_grows_by_six_decibels_is_worse_and_one_that_stays_is_not(machine, baseline):
    monitor = started(baseline, toned_pipeline())
    (alarm,) = play(monitor, machine.leak(20), machine.leak(10, -3))
    (worse,) = play(monitor, machine.leak(10, 3))
    assert (worse.kind, worse.label, worse.alarm_id, worse.priority) == ("worse", "leak", alarm.alarm_id, "high")
    assert 6 <= worse.details["grown_db"] < 10


def test_slow_drift_is_told_once_before_the_alarm_and_is_never_absorbed(machine, monkeypatch):
    monkeypatch.setattr(trends, "_DRIFT_MEMORY_S", 15.0)
    monitor = started()
    rises = [machine.work(5) + machine.hiss(5, level_db) for level_db in np.linspace(-27, -20, 60)]
    events = play(monitor, *rises)
    assert said(events) == [("drift", None), ("alarm", "unusual")]
    assert not monitor.outputs.fault


def test_the_dial_moves_the_limit_and_the_time_and_a_plain_fault_always_alarms(machine, whine):
    def reaction_s(sound, **dial):
        alarms = alarms_in(play(started(dial=Dial(**dial)), sound))
        return alarms[0].at_s - LEAD_S if alarms else np.inf

    slight = machine.work(14) + machine.hiss(14, -21)
    assert reaction_s(slight, sensitivity=9) < reaction_s(slight) < reaction_s(slight, sensitivity=1) == np.inf
    assert 10 < reaction_s(whine(14), sensitivity=1, confirm_ms=10_000) < 12.5


def test_its_evidence_replays_to_the_same_alarm(machine):
    monitor = started()
    (alarm,) = play(monitor, machine.work(10), machine.work(5.5) + machine.knocks(5.5))
    evidence = monitor.evidence(alarm.at_s, is_departure=True)
    files = evidence.files(with_sound=False)
    assert set(files) == {".png", PICTURE_SUFFIX, SUFFIX}
    clip = evidence.evidence
    (again,) = play(monitor_with(parse_baseline(files[SUFFIX], "")), clip.samples)
    assert again.at_s == pytest.approx(len(clip.samples) / RATE_HZ - clip.after_s, abs=0.5)
