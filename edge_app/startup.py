"""The first thing that `run` does: make sure that it is alone, and show a fault. It imports nothing that is slow."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge_app.config.essentials import read_essentials
from edge_app.system.held_pins import PIN_ERRORS, HeldPins
from edge_app.system.state_lock import claim_state, opened_folder


@contextmanager
def claim_device(config_path: Path, pins: HeldPins) -> Iterator[bool]:
    """Yields whether it has the state folder. Raises only InUseError: a later check tells better what else is wrong."""
    essentials = read_essentials(config_path)
    with ExitStack() as locks:
        has_state = False
        if essentials.state_dir:
            with suppress(OSError, ValueError):
                locks.enter_context(claim_state(essentials.state_dir))
                has_state = True
        is_alone = has_state
        # Each run shares a lock on its config's folder. One that cannot tell its state folder sees the others by that.
        with suppress(OSError):
            folder = locks.enter_context(opened_folder(config_path.absolute().parent))
            if not is_alone:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_alone = True
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if is_alone and essentials.driver and essentials.fault_pin and essentials.fault_is_high is not None:
            with suppress(*PIN_ERRORS):
                pins.claim(essentials.driver, {essentials.fault_pin: essentials.fault_is_high})
        yield has_state
