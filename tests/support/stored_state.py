"""Writes parts of a device's state folder, and damages its files."""

from contextlib import closing
from pathlib import Path

import numpy as np

from edge_app.core.alarm_memory import Memory
from edge_app.service.storage.outbox import ALARM, Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from firmware import keys
from firmware.keyring import Keyring
from firmware.signed import SignedCommand

WAYS = ("flipped", "cut", "emptied")


def damage(path: Path, way: str, rng: np.random.Generator) -> None:
    content = bytearray(path.read_bytes() or b"\0")
    if way == "flipped":
        # Most of an outbox is empty pages, where a flip would try nothing.
        places = np.flatnonzero(content[: 4 * 4096]) if path.suffix == ".sqlite" else np.arange(len(content))
        content[rng.choice(places)] ^= 1 << int(rng.integers(8))
    else:
        del content[rng.integers(len(content)) if way == "cut" else 0 :]
    path.write_bytes(content)


LATCHED = Memory(unacknowledged=["too_fast"])


def store_alarm(path: Path, memory: Memory = LATCHED) -> None:
    with closing(Outbox(path, 100)) as outbox:
        StoredAlarms(outbox).store("cut", memory, "1")
        for number in range(3):
            outbox.put("cut", ALARM, {"n": number})


def rotate(folder: Path, state: Path) -> Path:
    """From `bench` to a new key, `next`. Returns the rotation's file."""
    new = keys.load_public(keys.generate(folder / "next")[1]).public_bytes_raw().hex()
    command = SignedCommand(command="rotate", device="bench", sequence=7, new_key=new)
    Keyring(state, [folder / "bench.pub"]).rotate(command.signed(keys.load_private(folder / "bench.key")))
    return next(state.glob("keys/*"))
