"""Edgewarden's Python API, which docs/reference/python.md describes. The command line is in this package too.

    import edgewarden

    result = edgewarden.load("model.ewb").replay("shift.wav")

The names are imported on first use, because `edgewarden run` imports this package before it shows the fault pin.
"""

TYPE_CHECKING = False  # type checkers take it for true, and `typing` is not loaded for it

__all__ = ["FirmwareError", "InputError", "Model", "Result", "load"]

if TYPE_CHECKING:
    from edgewarden.api import Model, Result, load
    from firmware.errors import FirmwareError
    from hw.errors import InputError
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from edgewarden import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
