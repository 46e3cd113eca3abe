"""The output pins that a device has claimed. Both of its processes hold them, so either can show a fault."""

import os
from collections.abc import Mapping
from contextlib import suppress

from hw.errors import InputError
from hw.gpio import Driver, GpiodPins, PinWriter, open_pins, outputs_outlast_process

PIN_ERRORS = (InputError, OSError, ModuleNotFoundError)
_INHERITED = "EDGEWARDEN_HELD_LINES"


class HeldPins:
    """Claims each output pin once, and keeps it until the device ends or restarts itself."""

    def __init__(self) -> None:
        self._writers: dict[str, PinWriter] = {}
        self._resting: dict[str, bool] = {}
        self.are_released_at_exit = False

    def claim(self, driver: Driver, resting: Mapping[str, bool]) -> None:
        """Those that are not held yet, at the levels that say that nothing is monitored."""
        levels = {pin: high for pin, high in resting.items() if pin not in self._writers}
        if not levels:
            return
        for descriptor in os.environ.pop(_INHERITED, "").split():
            with suppress(OSError, ValueError):
                os.close(int(descriptor))
        self._writers |= dict.fromkeys(levels, open_pins(driver, levels))
        self._resting |= levels
        self.are_released_at_exit = not outputs_outlast_process(driver)

    def write(self, pin: str, high: bool) -> None:
        self._writers[pin].write(pin, high)

    def rest(self) -> None:
        for pin, high in self._resting.items():
            self.write(pin, high)

    def keep_across_exec(self) -> None:
        """The next program then lets go of the lines only in the instant in which it claims them."""
        lines = [writer for writer in set(self._writers.values()) if isinstance(writer, GpiodPins)]
        descriptors = [descriptor for writer in lines for descriptor in writer.descriptors]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        if descriptors:
            os.environ[_INHERITED] = " ".join(map(str, descriptors))

    def close(self) -> None:
        for writer in set(self._writers.values()):
            writer.close()
        self._writers = {}
        self._resting = {}
