"""Errors whose text is one line for the user: what failed, why, and what to do."""


class FirmwareError(Exception):
    """A bundle, key or slot that cannot be used."""
