"""Errors whose text is one line for the user: what failed, why, and what to do."""


class InputError(Exception):
    """A file, device or setting that cannot be used as it is."""


class DeviceLostError(InputError):
    """A device that is absent or has stopped working, and may come back."""
