"""A process that changes a monitor's slots is killed, or finds the disk full, at each of its calls to the disk."""

import shutil
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from firmware.slots import TRIAL, Slots
from tests.support.disk_faults import build_shim, interrupting
from tests.support.model_slots import filled_slots, running, version
from tests.support.tiny_bundle import TRUSTED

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


@pytest.mark.parametrize("way", ["kill", "full"])
def test_an_interruption_at_any_call_leaves_the_old_or_the_new_model(tmp_path, way):
    filled_slots(tmp_path / "state")
    shim = build_shim(tmp_path)
    new = tmp_path / "c.ewb"
    key = tmp_path / "key.pub"
    new.write_bytes(version("c").pack())
    key.write_bytes(TRUSTED[0].public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    left = []
    for at in range(1, 100):
        state = shutil.copytree(tmp_path / "state", tmp_path / f"state{at}")
        log = tmp_path / f"log{at}"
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
