"""A monitor's slots, with bundles that hold no real model."""

from firmware.bundle import Bundle
from firmware.slots import Slots
from tests.support.tiny_bundle import KEY, MANIFEST, TRUSTED, UNSIGNED


def version(name):
    return Bundle.create(name, MANIFEST.model_copy(update={"model_version": name}), UNSIGNED.members).signed(KEY)


def running(slots):
    stored = slots.load()
    return stored.bundle.manifest.model_version, stored.slot


def filled_slots(state_dir):
    """With b active, and a before it."""
    slots = Slots(state_dir, "m", TRUSTED)
    for name in "ab":
        slots.install(version(name))
    slots.confirm()
    return slots
