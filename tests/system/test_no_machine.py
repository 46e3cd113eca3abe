"""A trained model beside talk and room noise."""

import numpy as np
import pytest
import soxr

from firmware.manifest import NO_MACHINE
from tests.support.streams import named_alarms
from training.scalpel import simulator
from training.sound.synthesis import from_db, shaped_noise
from training.sound.talk import talk


@pytest.mark.parametrize("level_db", [-50, -35, -20])
def test_talk_and_a_room_beside_a_blade_that_is_off_raise_no_alarm(bundle, level_db):
    rng = np.random.default_rng(-level_db)
    length = 2 * simulator.RATE_HZ
    voices = [soxr.resample(talk(rng, 32_000, 16_000), 16_000, simulator.RATE_HZ) for _ in range(4)]
    room = shaped_noise(rng, length, simulator.RATE_HZ, lambda hz: (1 + hz / 100) ** -0.5)
    assert named_alarms(bundle, np.concatenate([*voices, room]) * from_db(level_db)) == []
    assert (bundle.manifest.labels[-1], bundle.manifest.faults) == (NO_MACHINE, ["too_fast", "too_slow"])


@pytest.mark.parametrize(("gain_db", "talk_share"), [(-30, 0), (20, 0), (0, 0.5)])
def test_a_fault_is_one_at_another_gain_and_under_talk(bundle, cut, gain_db, talk_share):
    voice = talk(np.random.default_rng(0), len(cut), simulator.RATE_HZ) * cut.std() * talk_share
    ((at_s, label),) = named_alarms(bundle, (cut + voice) * from_db(gain_db))
    assert (label, 1.5 < at_s < 1.7) == ("too_fast", True)
