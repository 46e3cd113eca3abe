"""A monitor's bundles on the device: the active one, the one before it, and a new one while it is on probation.

Each change is a rename or an unlink, and a start takes the first whole bundle of trial, active and previous.
So the files are all the state that there is, and no moment is a bad one to lose power.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from firmware.atomic import remove_leftovers, sync_folder, write_file
from firmware.bundle import Bundle, read_bytes, unpack
from firmware.errors import FirmwareError

TRIAL = "trial.ewb"
ACTIVE = "active.ewb"
PREVIOUS = "previous.ewb"
_NEWEST_FIRST = (TRIAL, ACTIVE, PREVIOUS)
_MAX_POWER_CUTS = 3  # boards are switched off by the plug, so the first few say nothing about a model


class Stored(NamedTuple):
    """A bundle as it was loaded from a slot."""

    bundle: Bundle
    slot: str
    damage: dict[str, str]  # why newer slots were passed over


class Slots:
    """Installs, confirms, loads and rolls back one monitor's bundles."""

    def __init__(self, state_dir: Path, monitor: str, trusted: Sequence[Ed25519PublicKey] | None) -> None:
        """Without `trusted`, as when the keys are damaged, a signed bundle whose hashes match is whole."""
        self._folder = state_dir / "monitors" / monitor
        self._monitor = monitor
        self._trusted = trusted

    def load(self) -> Stored:
        """Checks the signature at every load: the card may have been changed, or the key withdrawn."""
        stored, damage = self._first_intact(_NEWEST_FIRST, self._trusted)
        if self._trusted is not None:
            with suppress(OSError):
                self._note_trust(stored, damage)
        if stored is None:
            empty = f"{self._folder}: monitor '{self._monitor}' has no model yet; run `edgewarden flash` first"
            raise FirmwareError(next(iter(damage.values()), empty))
        return stored

    def current(self) -> Stored | None:
        return self._first_intact(_NEWEST_FIRST, self._trusted)[0]

    def fallback(self, slot: str) -> Stored:
        """What would run without this slot."""
        older_slots = _NEWEST_FIRST[_NEWEST_FIRST.index(slot) + 1 :]
        stored, _ = self._first_intact(older_slots, self._trusted)
        if stored:
            return stored
        raise FirmwareError(f"monitor '{self._monitor}' has no earlier model to go back to; flash one")

    def set_aside_damaged(self, slot: str) -> int:
        """Moves away the damaged bundles that this slot would fall back on. Returns how many there were."""
        count = 0
        for older in _NEWEST_FIRST[_NEWEST_FIRST.index(slot) + 1 :]:
            # One whose key is withdrawn may be trusted again.
            if (self._folder / older).exists() and not self._undamaged(older):
                count += 1
                with suppress(OSError):
                    self._move(older, "damaged.ewb")
        return count

    @property
    def application(self) -> str:
        """The application of the last model that ran. As an empty file's name, it outlasts damage to every bundle."""
        return next((path.suffix[1:] for path in self._folder.glob("application.*")), "")

    @property
    def has_never_held_a_model(self) -> bool:
        return not (self.application or any(self._folder.glob("*.ewb")))

    def note_application(self, application: str) -> None:
        if application != self.application:
            for path in self._folder.glob("application.*"):
                path.unlink()
            (self._folder / f"application.{application}").touch()

    def install(self, bundle: Bundle) -> None:
        """A model that is itself on probation is replaced, so that the fallback is always one that has passed."""
        current = self.current()
        is_new = current is not None and current.bundle.manifest_bytes != bundle.manifest_bytes
        replaces_trial = current is not None and current.slot == TRIAL
        slot = TRIAL if is_new or replaces_trial else ACTIVE
        remove_leftovers(self._folder)
        write_file(self._folder / slot, bundle.pack())
        if not self.application:  # so that a monitor which loses it before it has run is not taken for a new one
            with suppress(OSError):
                self.note_application(bundle.manifest.application)
        if slot == ACTIVE:
            self.drop_trial()  # a damaged one
        elif is_new:
            self._forget_runs()

    def confirm(self) -> None:
        if self._first_intact([ACTIVE], self._trusted)[0]:  # a damaged one must not displace the last that is whole
            self._move(ACTIVE, PREVIOUS)
        self._move(TRIAL, ACTIVE)
        self._forget_runs()

    def drop_trial(self) -> None:
        (self._folder / TRIAL).unlink(missing_ok=True)
        sync_folder(self._folder)
        self._forget_runs()

    def roll_back(self) -> None:
        """Needs no room on the disk. The model that is left is deleted, so that nothing can fall back on it."""
        slot = self.load().slot
        self.fallback(slot)
        if slot == ACTIVE:
            self._move(PREVIOUS, ACTIVE)
        self.drop_trial()

    def begin_run(self, boot: str) -> None:
        """An empty file marks a run of the trial until it ends cleanly."""
        (self._folder / f"run.{boot}").touch()
        sync_folder(self._folder)

    def end_run(self, boot: str) -> None:
        (self._folder / f"run.{boot}").unlink(missing_ok=True)

    def forget_power_cuts(self, boot: str) -> None:
        """Forgets earlier unfinished runs: a model that has worked for a while is not what takes the board down."""
        for path in set(self._folder.glob("run.*")) - {self._folder / f"run.{boot}"}:
            path.unlink()

    def has_crashed(self, boot: str) -> bool:
        unended = [path.suffix[1:] for path in self._folder.glob("run.*")]
        return boot in unended or len(unended) >= _MAX_POWER_CUTS

    def _note_trust(self, stored: Stored | None, passed_over: Iterable[str]) -> None:
        """An empty file marks a bundle whose key is withdrawn, so that damaged keys cannot bring it back."""
        for bundle in filter(None, map(self._undamaged, passed_over)):
            self._distrust_marker(bundle).touch()
        if stored:
            self._distrust_marker(stored.bundle).unlink(missing_ok=True)

    def _distrust_marker(self, bundle: Bundle) -> Path:
        return self._folder / f"distrusted.{hashlib.sha256(bundle.signature or b'').hexdigest()[:16]}"

    def _undamaged(self, slot: str) -> Bundle | None:
        """The slot's bundle if it is intact and signed, by whichever key."""
        with suppress(OSError, FirmwareError):
            bundle = unpack(read_bytes(self._folder / slot), slot)
            return bundle if bundle.signature else None
        return None

    def _forget_runs(self) -> None:
        for path in self._folder.glob("run.*"):
            path.unlink()

    def _move(self, slot: str, onto: str) -> None:
        (self._folder / slot).replace(self._folder / onto)
        sync_folder(self._folder)

    def _first_intact(
        self, slots: Sequence[str], trusted: Sequence[Ed25519PublicKey] | None
    ) -> tuple[Stored | None, dict[str, str]]:
        damage: dict[str, str] = {}
        for slot in slots:
            path = self._folder / slot
            try:
                with suppress(FileNotFoundError):
                    bundle = unpack(read_bytes(path), str(path), trusted)
                    if bundle.signature is None:
                        raise FirmwareError(f"{path}: has lost its signature; flash it again")
                    if trusted is None and self._distrust_marker(bundle).exists():
                        raise FirmwareError(f"{path}: its key was not trusted when the keys were last whole")
                    return Stored(bundle, slot, damage), damage
            except FirmwareError as error:
                damage[slot] = str(error)
            except OSError as error:
                damage[slot] = f"{path}: cannot be read ({error.strerror})"
        return None, damage
