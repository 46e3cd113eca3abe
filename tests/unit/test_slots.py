"""The files that hold a monitor's active, trial and previous model."""

import pytest

from firmware.errors import FirmwareError
from firmware.slots import ACTIVE, PREVIOUS, TRIAL, Slots
from tests.support.model_slots import filled_slots, running, version


@pytest.fixture
def slots(tmp_path):
    return filled_slots(tmp_path / "state")


def test_the_fallback_is_always_a_model_that_has_passed(slots):
    for name in "cd":
        slots.install(version(name))
    assert running(slots) == ("d", TRIAL)
    for expected in "ba":
        slots.roll_back()
        assert running(slots) == (expected, ACTIVE)
    with pytest.raises(FirmwareError, match="no earlier model"):
        slots.roll_back()


@pytest.mark.parametrize("mend", ["a", "c"])
def test_a_damaged_slot_is_passed_over_and_never_displaces_a_whole_one(slots, tmp_path, mend):
    (tmp_path / "state/monitors/m" / ACTIVE).write_bytes(b"worn")
    assert (running(slots), list(slots.load().damage)) == (("a", PREVIOUS), [ACTIVE])
    slots.install(version(mend))
    if mend == "c":
        slots.confirm()
    assert (running(slots), slots.load().damage) == ((mend, ACTIVE), {})
    assert slots.fallback(ACTIVE).bundle.manifest.model_version == "a"


def test_a_crash_counts_at_once_and_a_power_cut_the_third_time(slots):
    slots.install(version("c"))
    slots.begin_run("one")
    assert (slots.has_crashed("one"), slots.has_crashed("two")) == (True, False)
    slots.end_run("one")
    for boot in ("one", "two", "three"):
        assert not slots.has_crashed(boot)
        slots.begin_run(boot)
    assert slots.has_crashed("four")
    slots.forget_power_cuts("three")
    assert (slots.has_crashed("three"), slots.has_crashed("four")) == (True, False)
    slots.install(version("d"))
    assert not slots.has_crashed("three")


def test_damaged_keys_do_not_bring_back_a_model_whose_key_was_withdrawn(slots, tmp_path):
    unknown, withdrawn = (Slots(tmp_path / "state", "m", trusted) for trusted in (None, []))
    assert running(unknown) == ("b", ACTIVE)
    for each in (withdrawn, unknown):
        with pytest.raises(FirmwareError):
            each.load()
    assert running(slots) == running(unknown) == ("b", ACTIVE)
