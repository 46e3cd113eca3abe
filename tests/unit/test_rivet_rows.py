"""From readings to cut-out rivets, and the rows that have to be scanned again."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.apps.rivets.cutting import cut_row
from edge_app.apps.rivets.gates import Gating, RowBuffer, UnfitRowError
from hw.scan_block import Reading
from hw.scan_lines import DAMAGED
from tests.support.rivet_rows import USUAL, row_of
from training.rivets.front_end import Row, learn_signature
from training.rivets.physics import NORMAL, scan_row, transient
from training.rivets.simulator import plate_passes


def buffered(readings):
    buffer = RowBuffer(Gating())
    buffer.extend(readings)
    return buffer.curves()


def cause_of(work, *arguments):
    with pytest.raises(UnfitRowError) as refused:
        work(*arguments)
    return refused.value.cause


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(3)
    return [each.curves for _ in range(15) for each in plate_passes(rng, "")]


@pytest.fixture(scope="module")
def signature(rows):
    return learn_signature([Row(curves, 5) for curves in rows])


@given(st.integers(500, 4000), st.floats(0.3, 1.0), st.floats(-3, 3))
def test_a_gate_is_the_mean_of_its_stretch_whatever_the_rate_and_offset(samples, decay_ms, offset_v):
    pulse = offset_v + np.exp(-np.linspace(0, 10, samples) / decay_ms)
    edges_ms = 1000 * Gating().edges_s
    exact = -decay_ms * np.diff(np.exp(-edges_ms / decay_ms)) / np.diff(edges_ms)
    np.testing.assert_allclose(Gating().gate(pulse.astype(np.float32)), exact, atol=0.003)
    assert edges_ms[0] == pytest.approx(0.15257)


def test_later_gates_see_deeper():
    gates = Gating().gate(np.float32([transient(depth_mm) for depth_mm in (1, 3, 5, 7)]))
    assert (np.diff(gates.argmax(axis=1)) > 0).all()
    assert (np.diff(gates.max(axis=1)) < 0).all()


def test_raw_pulses_and_gates_give_the_same_curves():
    pulses = scan_row(np.random.default_rng(0), [NORMAL], USUAL)
    np.testing.assert_allclose(buffered([Reading(each, math.nan) for each in pulses]), Gating().gate(pulses), atol=1e-6)


def test_speed_drift_and_spikes_leave_a_cut_out_as_it_was(signature):
    curves = row_of(conditions=replace(USUAL, noise_v=0.0))
    usual = cut_row(curves, signature, 5)
    count = len(curves)
    along = np.linspace(0, 1, 2 * count)
    slowed = np.array(
        [np.interp((along + 0.3 * along**2) / 1.3 * (count - 1), range(count), gate) for gate in curves.T]
    )
    drift = np.linspace(-1, 1, count)[:, None]
    drifting = curves * (1 + 0.05 * drift) + 0.002 * drift
    spiked = curves + 0.05 * (np.arange(count) % 37 == 5)[:, None] * (np.arange(14) == 4)
    for changed in (slowed.T, drifting, spiked):
        assert np.abs(cut_row(changed.astype(np.float32), signature, 5) - usual).max() < 0.06 * usual.max()


def test_no_good_row_of_unseen_plates_is_refused(signature):
    rng = np.random.default_rng(4)
    assert all(len(cut_row(each.curves, signature, 5)) == 5 for _ in range(20) for each in plate_passes(rng, ""))


@pytest.mark.parametrize("change", [lambda curves: 5000 - 1e4 * curves, lambda curves: curves - curves[9]])
def test_an_instrument_with_another_sign_or_its_own_baseline_is_learnt_too(rows, change):
    signature = learn_signature([Row(change(curves), 5) for curves in rows])
    rivets = cut_row(change(row_of()), signature, 5)
    assert set(np.abs(rivets[..., 0]).argmax(axis=1)) <= {15, 16}


@pytest.mark.parametrize("seed", range(5))
def test_a_spoilt_row_is_refused_by_its_cause(signature, seed):
    curves = row_of(seed=seed)
    peak = int(curves[:120, 0].argmax())
    spoilt = [
        ("rivet_count", row_of((NORMAL,) * 4, seed)),
        ("rivet_count", row_of((NORMAL,) * 6, seed)),
        ("rivet_count", np.tile(curves[:1], (500, 1))),
        ("lifted", row_of(seed=seed, conditions=replace(USUAL, lift_off_mm=1.1))),
        ("lifted", row_of(seed=seed, hop_mm=1.0)),
        ("lifted", 1000 * curves),
        ("lifted", 0 * curves),
        ("cut_short", curves[peak - 12 :]),
        ("gap", np.delete(curves, range(peak + 3, peak + 13), axis=0)),
    ]
    assert [cause_of(cut_row, each, signature, 5) for _, each in spoilt] == [cause for cause, _ in spoilt]


def test_lost_and_damaged_readings_are_a_gap_except_at_the_ends():
    readings = [Reading(volts, tick) for tick, volts in enumerate(row_of())]
    beheaded = Reading(readings[0].volts, math.nan)
    assert len(buffered([DAMAGED, beheaded, *readings, DAMAGED])) == len(readings)
    for middle in ([], [DAMAGED] * 2, [beheaded] * 2):
        assert cause_of(buffered, readings[:50] + middle + readings[52:]) == "gap"
    assert cause_of(buffered, []) == cause_of(buffered, [DAMAGED] * 99) == "no_data"


@given(st.integers(0, 2**32 - 1), st.integers(16, 200), st.integers(1, 20))
def test_any_curves_are_cut_or_refused(signature, seed, length, count):
    rng = np.random.default_rng(seed)
    curves = np.float32(signature.plate) * (1 + rng.random((length, 1)) ** rng.integers(1, 40)).astype(np.float32)
    try:
        rivets = cut_row(curves, signature, count)
    except UnfitRowError as error:
        assert error.cause in ("lifted", "rivet_count", "cut_short", "gap")
    else:
        assert rivets.shape == (count, 32, 14)
        assert np.isfinite(rivets).all()
