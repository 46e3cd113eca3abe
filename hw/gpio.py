"""The GPIO drivers. One is chosen by name, and none falls back on another."""

import importlib
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Literal, Protocol

from hw.errors import InputError
from hw.survey import outputs_persist

Driver = Literal["gpiod", "rpi", "jetson", "none"]
Claims = Mapping[str, bool | None]  # an output's first level, or None for an input


class PinWriter(Protocol):
    """Output pins that have been claimed."""

    def write(self, pin: str, high: bool) -> None: ...

    def close(self) -> None: ...


class PinReader(Protocol):
    """Input pins that have been claimed."""

    def read(self, pin: str) -> bool: ...

    def close(self) -> None: ...


def level_of(pin: str, is_active: bool, active_low: Collection[str]) -> bool:
    """Whether an output is high."""
    return is_active != (pin in active_low)


def open_pins(driver: Driver, initial: Mapping[str, bool]) -> PinWriter:
    """Claim the named pins as outputs, each at its given level from the first instant."""
    if driver == "none" or not initial:
        return NullPins()
    if driver == "gpiod":
        return GpiodPins(initial)
    return HeaderPins(driver, initial)


def open_inputs(driver: Driver, pins: Sequence[str]) -> PinReader:
    """Claim the named pins as inputs, pulled down where the board can, so that a cut wire reads low."""
    if driver == "none" or not pins:
        return NullPins()
    claims: Claims = dict.fromkeys(pins)
    if driver == "gpiod":
        return GpiodPins(claims)
    return HeaderPins(driver, claims)


def outputs_outlast_process(driver: Driver) -> bool:
    """RPi.GPIO writes the registers itself. The others hold lines, which most kernels release at exit."""
    return driver in ("none", "rpi") or outputs_persist()


class NullPins:
    """The driver "none": it drives nothing, and every input reads low."""

    def write(self, pin: str, high: bool) -> None:
        pass

    def read(self, pin: str) -> bool:
        return False

    def close(self) -> None:
        pass


class GpiodPins:
    """The kernel's character device. Lines are found by name, since chip numbers change with kernels."""

    def __init__(self, initial: Claims) -> None:
        import gpiod
        from gpiod.line import Bias, Direction, Value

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
                            high = initial[pin]
                            if high is None:
                                settings = gpiod.LineSettings(direction=Direction.INPUT, bias=Bias.PULL_DOWN)
                            else:
                                level = self._values[high]
                                settings = gpiod.LineSettings(direction=Direction.OUTPUT, output_value=level)
                            request = chip.request_lines({offset: settings}, consumer="edgewarden")
                            self._lines[pin] = (requests.enter_context(request), offset)
                except OSError as error:
                    raise InputError(
                        f"{path}: {error.strerror}; join the gpio group, and see in `gpioinfo` who holds a line"
                    ) from error
            missing = [pin for pin in initial if pin not in self._lines]
            if missing:
                raise InputError(
                    f"no GPIO line is named {', '.join(missing)}; `gpioinfo` lists the names, "
                    'and driver = "none" under [gpio] runs without pins'
                )
            self._requests = requests.pop_all()

    @property
    def descriptors(self) -> list[int]:
        """A line is held while its descriptor is open in any process."""
        return [request.fd for request, _ in self._lines.values()]

    def write(self, pin: str, high: bool) -> None:
        request, offset = self._lines[pin]
        request.set_value(offset, self._values[high])

    def read(self, pin: str) -> bool:
        request, offset = self._lines[pin]
        return request.get_value(offset) == self._values[True]

    def close(self) -> None:
        self._requests.close()


class HeaderPins:
    """RPi.GPIO, or Jetson.GPIO, which copies its interface and its numbering of the 40-pin header."""

    def __init__(self, driver: Driver, initial: Claims) -> None:
        misnamed = [pin for pin in initial if not re.fullmatch(r"GPIO\d+", pin)]
        if misnamed:
            raise InputError(f"{misnamed[0]}: the {driver} driver takes Broadcom names, such as GPIO17")
        self._channels = {pin: int(pin.removeprefix("GPIO")) for pin in initial}
        self._gpio = header_library(driver, {self._channels[pin]: high for pin, high in initial.items()})

    def write(self, pin: str, high: bool) -> None:
        self._gpio.output(self._channels[pin], int(high))

    def read(self, pin: str) -> bool:
        return bool(self._gpio.input(self._channels[pin]))

    def close(self) -> None:
        """Calls no cleanup(): that would turn a raised fault pin into a floating input."""


def header_library(driver: Driver, initial: Mapping[int, bool | None]) -> ModuleType:
    """Imports the driver's library, and sets these channels up."""
    library = "RPi.GPIO" if driver == "rpi" else "Jetson.GPIO"
    try:
        gpio = importlib.import_module(library)
        gpio.setwarnings(False)
        gpio.setmode(gpio.BCM)
        for channel, high in initial.items():
            if high is not None:
                gpio.setup(channel, gpio.OUT, initial=int(high))
            elif driver == "rpi":
                gpio.setup(channel, gpio.IN, pull_up_down=gpio.PUD_DOWN)
            else:  # Jetson.GPIO cannot set a pull
                gpio.setup(channel, gpio.IN)
    except Exception as error:  # Jetson.GPIO raises a bare Exception on a board that it does not know
        raise InputError(
            f'{library} did not start ({error}); it needs the `{driver}` extra and its own board, else use "gpiod"'
        ) from error
    return gpio
