"""The limits by which `quantize` refuses a model, on made-up answers."""

import numpy as np
import pytest

from quantize import gate


def right(count, wrong):
    return np.arange(count) >= wrong


@pytest.mark.parametrize(("count", "lost"), [(1000, 10), (50, 2), (10_000, 110)])
def test_a_loss_of_a_point_or_within_chance_passes(count, lost):
    gate.check_int8_loss(right(count, 0), right(count, lost))
    with pytest.raises(gate.GateError, match="more than one point"):
        gate.check_int8_loss(right(count, 0), right(count, 3 * lost))


def test_on_mostly_normal_data_a_constant_or_a_coin_is_useless():
    is_fault = np.arange(10_000) < 200
    gate.check_tells_faults(is_fault, is_fault)
    for says_fault in (np.zeros(10_000, bool), np.ones(10_000, bool), np.arange(10_000) % 2 == 0):
        with pytest.raises(gate.GateError, match="of no use"):
            gate.check_tells_faults(is_fault, says_fault)
