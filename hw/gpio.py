"""Output pins. A driver is chosen by name and never replaced by another."""

import importlib
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Protocol

from hw.errors import InputError

Driver = Literal["gpiod", "rpi", "jetson", "none"]


class PinWriter(Protocol):
    def write(self, pin: str, high: bool) -> None: ...

    def close(self) -> None: ...


def open_pins(driver: Driver, initial: Mapping[str, bool]) -> PinWriter:
    """Claim the named pins as outputs, each at its given level from the first instant."""
    if driver == "none" or not initial:
        return NullWriter()
    if driver == "gpiod":
        return GpiodWriter(initial)
    return HeaderWriter(driver, initial)


class NullWriter:
    def write(self, pin: str, high: bool) -> None:
        pass

    def close(self) -> None:
        pass


class GpiodWriter:
    """The kernel's character device. Lines are found by name, since chip numbers change with kernels."""

    def __init__(self, initial: Mapping[str, bool]) -> None:
        import gpiod
        from gpiod.line import Direction, Value

        self._values = {True: Value.ACTIVE, False: Value.INACTIVE}
        self._lines: dict[str, tuple[gpiod.LineRequest, int]] = {}
        with ExitStack() as requests:
            for path in sorted(Path("/dev").glob("gpiochip*")):
                try:
                    with gpiod.Chip(str(path)) as chip:
                        for offset in range(chip.get_info().num_lines):
                            pin = chip.get_line_info(offset).name
                            if pin not in initial or pin in self._lines:
                                continue
                            settings = gpiod.LineSettings(
                                direction=Direction.OUTPUT, output_value=self._values[initial[pin]]
                            )
                            request = chip.request_lines({offset: settings}, consumer="edgewarden")
                            self._lines[pin] = (requests.enter_context(request), offset)
                except OSError as error:
                    raise InputError(
                        f"{path}: {error.strerror}; join the gpio group, and see in `gpioinfo` who holds a line"
                    ) from error
            if missing := [pin for pin in initial if pin not in self._lines]:
                raise InputError(
                    f"no GPIO line is named {', '.join(missing)}; `gpioinfo` lists the names, "
                    'and driver = "none" under [gpio] runs without pins'
                )
            self._requests = requests.pop_all()

    def write(self, pin: str, high: bool) -> None:
        request, offset = self._lines[pin]
        request.set_value(offset, self._values[high])

    def close(self) -> None:
        self._requests.close()


class HeaderWriter:
    """RPi.GPIO, or Jetson.GPIO, which copies its interface and its numbering of the 40-pin header."""

    def __init__(self, driver: Driver, initial: Mapping[str, bool]) -> None:
        library = "RPi.GPIO" if driver == "rpi" else "Jetson.GPIO"
        if misnamed := [pin for pin in initial if not re.fullmatch(r"GPIO\d+", pin)]:
            raise InputError(f"{misnamed[0]}: the {driver} driver takes Broadcom names, such as GPIO17")
        self._channels = {pin: int(pin.removeprefix("GPIO")) for pin in initial}
        try:
            self._gpio = importlib.import_module(library)
            self._gpio.setwarnings(False)
            self._gpio.setmode(self._gpio.BCM)
            for pin, high in initial.items():
                self._gpio.setup(self._channels[pin], self._gpio.OUT, initial=int(high))
        except Exception as error:  # Jetson.GPIO raises a bare Exception on a board that it does not know
            raise InputError(
                f'{library} did not start ({error}); it needs the `{driver}` extra and its own board, else use "gpiod"'
            ) from error

    def write(self, pin: str, high: bool) -> None:
        self._gpio.output(self._channels[pin], int(high))

    def close(self) -> None:
        """Calls no cleanup(): that would turn a raised fault pin into a floating input."""
