"""A baseline's observations, its fitting and its file."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.baseline import fitting
from edge_app.core.baseline.confirmation import Confirmation, alarm_indices
from edge_app.core.baseline.diagnosis import Diagnoser
from edge_app.core.baseline.learning import Learning
from edge_app.core.baseline.observer import Observation, Observer
from edge_app.core.baseline.record import MAX_BYTES, MAX_STATES, Addition, parse_baseline
from edge_app.core.baseline.situation import Situation
from edge_app.core.dial import Dial
from hw.errors import InputError
from hw.source import SoundBlock
from tests.support.baselines import baseline_of, observations_of
from tests.support.toy_machine import RATE_HZ, Machine, tone

SOUND = Machine().work(5).astype(np.float32)
BASELINE = baseline_of([Machine().work(30)], RATE_HZ)


def observe(sound, rate_hz=RATE_HZ, cuts=()):
    observer = Observer(None)
    observations = []
    edges = [0, *sorted(cuts), len(sound)]
    for start, end in pairwise(edges):
        observer.push(SoundBlock(np.asarray(sound[start:end], np.float32)[:, None], rate_hz, start / rate_hz))
        observations += observer.observations()
    return observations


def findings(baseline, sound, rate_hz=RATE_HZ):
    observations = observe(sound, rate_hz)
    diagnoser = Diagnoser(baseline, len(observations[0].steady_db))
    return {diagnoser.diagnose(each, 1.0).finding for each in observations}


@given(st.lists(st.integers(0, len(SOUND)), max_size=20))
def test_observations_do_not_depend_on_how_the_sound_is_cut(cuts):
    for whole, cut in zip(observe(SOUND), observe(SOUND, cuts=cuts), strict=True):
        assert cut.at_s == pytest.approx(whole.at_s)
        np.testing.assert_allclose(cut.steady_db, whole.steady_db, atol=1e-3)


@pytest.mark.parametrize("rate_hz", [4000, 11_025, 44_100, 51_200, 192_000])
def test_a_baseline_holds_at_any_rate(rate_hz):
    machine = Machine(1)
    assert findings(BASELINE, soxr.resample(machine.work(6), RATE_HZ, rate_hz), rate_hz) == {"normal"}
    whine = machine.work(6) + tone(1300, 6, -6)
    assert findings(BASELINE, soxr.resample(whine, RATE_HZ, rate_hz), rate_hz) == {"unusual"}


def test_two_operating_states_are_kept_apart_so_that_a_speed_between_them_is_unusual():
    machine = Machine(2)
    cycle = np.concatenate([machine.work(10, speed) for speed in (1, 1.5, 1, 1.5)])
    baseline = baseline_of([cycle], RATE_HZ)
    assert len(baseline.states) == 2
    assert [findings(baseline, machine.work(5, speed)) for speed in (1, 1.5, 1.25)] == [
        {"normal"},
        {"normal"},
        {"unusual"},
    ]


def test_a_pause_that_was_heard_in_learning_is_rest_and_louder_room_noise_is_too():
    machine = Machine(3)
    baseline = baseline_of([np.r_[machine.work(20), machine.room(20)]], RATE_HZ)
    assert findings(baseline, machine.room(5)) == findings(baseline, 3 * machine.room(5)) == {"rest"}


def test_an_addition_is_undone_exactly():
    whine = Machine(4).work(6) + tone(1300, 6, -6)
    added = fitting.add(BASELINE, observations_of([whine], RATE_HZ), Addition(id="a", by="Kim", time=""))
    assert findings(added, whine) == {"normal"}
    assert findings(added, Machine(4).work(6) + tone(2300, 6, -6)) == {"unusual"}
    assert fitting.undo(added, "a").to_bytes() == BASELINE.to_bytes()
    with pytest.raises(InputError, match="no such addition"):
        fitting.undo(BASELINE, "a")


def test_however_much_is_added_it_stays_small_keeps_what_it_knew_and_is_not_deaf():
    machine = Machine(5)
    baseline = BASELINE
    speeds = np.linspace(1.05, 2, 60)
    for index, speed in enumerate(speeds):
        observations = observations_of([machine.work(5, speed)], RATE_HZ)
        baseline = fitting.add(baseline, observations, Addition(id=str(index), by="Kim", time=""))
    assert len(baseline.states) == MAX_STATES
    assert len(gzip.decompress(baseline.to_bytes())) < MAX_BYTES / 4
    for speed in (1, speeds[0], speeds[30], speeds[-1]):
        assert findings(baseline, machine.work(4, speed)) == {"normal"}
    assert findings(baseline, machine.leak(4, is_named=False)) == {"unusual"}


def test_a_long_learning_is_thinned_evenly():
    learning = Learning()
    for index in range(20_000):
        levels_db = np.float32([index])
        learning.take(Observation(index / 2, levels_db, levels_db, levels_db), Situation())
    result = learning.result()
    assert result.size <= 2400
    assert len(set(np.diff(result.steady_db[:, 0]))) == 1
    assert result.heard_s == pytest.approx(10_000, rel=0.01)


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (Machine().work(3), "too little"),
        (np.zeros(10 * RATE_HZ), "silent"),
        (100 * Machine().work(10), "clipped"),
        (np.tile(Machine().work(0.5), 20), "one buffer"),
        (Machine().noise(10) / 1000, "only hiss"),
        (tone(50, 10) + tone(150, 10) + Machine().noise(10) / 1e5, "mains hum"),
    ],
)
def test_unfit_sound_is_refused_with_its_cause(sound, cause):
    with pytest.raises(InputError, match=cause):
        baseline_of([sound], RATE_HZ)


def test_sound_that_never_settles_is_refused():
    machine = Machine(6)
    rng = np.random.default_rng(6)
    scraps = [machine.work(0.7, rng.uniform(0.5, 3)) * 10 ** rng.uniform(-2, 1) for _ in range(90)]
    with pytest.raises(InputError, match="keeps changing"):
        baseline_of([np.concatenate(scraps)], RATE_HZ)


@given(st.integers(0, 8 * len(BASELINE.to_bytes()) - 1), st.booleans())
def test_a_damaged_file_is_refused_or_means_the_same(bit, is_cut):
    content = bytearray(BASELINE.to_bytes())
    content[bit // 8] ^= 1 << bit % 8
    try:
        parsed = parse_baseline(bytes(content[: bit // 8] if is_cut else content), "site.baseline")
    except InputError:
        return
    assert parsed.version == BASELINE.version


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" " * 20_000_000, "larger than any"),
        (json.dumps({**BASELINE.model_dump(), "format_version": 2}), "newer Edgewarden"),
        (json.dumps({**BASELINE.model_dump(), "states": []}), "no baseline"),
        ("[" * 100_000, "no baseline"),
    ],
    ids=["huge", "newer", "empty", "nested"],
)
def test_a_file_that_is_no_baseline_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_baseline(gzip.compress(text.encode(), 1), "site.baseline")


@given(st.lists(st.tuples(st.floats(0, 2), st.integers(1, 25)), max_size=12), st.integers(1, 9))
def test_the_preview_counts_what_the_monitor_would(stretches, sensitivity):
    distances = np.float32([distance for distance, count in stretches for _ in range(count)])
    confirmation = Confirmation(Dial(sensitivity=sensitivity))
    expected = []
    for index, distance in enumerate(distances):
        was_active = confirmation.is_active
        if distance > confirmation.limit:
            confirmation.note_departure(float(distance))
        else:
            confirmation.note_normal(float(distance))
        if confirmation.is_active and not was_active:
            expected.append(index)
    assert alarm_indices(distances, confirmation.dial) == expected
