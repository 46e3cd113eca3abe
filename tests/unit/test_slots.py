"""The files that hold a monitor's active, trial and previous model."""

import shutil
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from firmware.slots import ACTIVE, PREVIOUS, TRIAL, Slots
from tests.support.disk_faults import build_shim, interrupting
from tests.support.tiny_bundle import KEY, MANIFEST, TRUSTED, UNSIGNED

LIFE = """
import sys
from pathlib import Path
from firmware.bundle import read_bundle
from firmware.keys import load_public
from firmware.slots import Slots
state, new, key = map(Path, sys.argv[1:])
slots = Slots(state, "m", [load_public(key)])
slots.install(read_bundle(new)); slots.begin_run("boot"); slots.confirm(); slots.roll_back()
"""


def version(name):
    return Bundle.create(name, MANIFEST.model_copy(update={"model_version": name}), UNSIGNED.members).signed(KEY)


def running(slots):
    stored = slots.load()
    return stored.bundle.manifest.model_version, stored.slot


@pytest.fixture
def slots(tmp_path):
    """With b active, and a before it."""
    made = Slots(tmp_path / "state", "m", TRUSTED)
    for name in "ab":
        made.install(version(name))
    made.confirm()
    return made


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


@pytest.mark.parametrize("way", ["kill", "full"])
def test_an_interruption_at_any_call_leaves_the_old_or_the_new_model(slots, tmp_path, way):
    shim, new, key = build_shim(tmp_path), tmp_path / "c.ewb", tmp_path / "key.pub"
    new.write_bytes(version("c").pack())
    key.write_bytes(TRUSTED[0].public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    left = []
    for at in range(1, 100):
        state, log = shutil.copytree(tmp_path / "state", tmp_path / f"state{at}"), tmp_path / f"log{at}"
        command = [sys.executable, "-c", LIFE, state, new, key]
        if not subprocess.run(command, env=interrupting(shim, log, at, way), capture_output=True).returncode:
            break
        after = Slots(state, "m", TRUSTED)
        left.append(running(after)[0])
        assert not after.load().damage
        after.install(version("d"))
        assert after.fallback(TRIAL).bundle.manifest.model_version in "bc"
        assert not list(state.rglob("*.partial"))
    calls = [line.split()[0] for line in log.read_text().splitlines()]
    assert (len(left), set(left)) == (len(calls), {"b", "c"})
    assert calls[:5] == ["create", "write", "fsync", "rename", "unlink"]
    assert calls.count("rename") == 4


def test_damaged_keys_do_not_bring_back_a_model_whose_key_was_withdrawn(slots, tmp_path):
    unknown, withdrawn = (Slots(tmp_path / "state", "m", trusted) for trusted in (None, []))
    assert running(unknown) == ("b", ACTIVE)
    for each in (withdrawn, unknown):
        with pytest.raises(FirmwareError):
            each.load()
    assert running(slots) == running(unknown) == ("b", ACTIVE)
