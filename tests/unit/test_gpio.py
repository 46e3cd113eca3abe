"""One suite over every driver, each on a strict stand-in for its library's contact with the kernel."""

import errno
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec

import gpiod
import pytest
from gpiod.line import Bias, Direction, Value

from hw.errors import InputError
from hw.gpio import open_inputs, open_pins
from tests.support.fake_board import STANDINS


def fake_chips(monkeypatch, busy=False):
    """Two chips, the header's being the second. Returns the list that receives each write."""
    chips = {"/dev/gpiochip0": ["LED", ""], "/dev/gpiochip4": ["ID_SD", "GPIO27", "GPIO17"]}
    writes = []
    chip_type = gpiod.Chip
    request_type = gpiod.LineRequest

    def open_chip(path):
        names = chips[path]

        def request_lines(config, consumer):
            if busy:
                raise OSError(errno.EBUSY, "Device or resource busy")
            ((claimed, settings),) = config.items()
            is_input = settings.direction == Direction.INPUT
            assert settings.bias == Bias.PULL_DOWN if is_input else settings.direction == Direction.OUTPUT

            def set_value(offset, value):
                assert offset == claimed and not is_input
                writes.append((names[offset], value == Value.ACTIVE))

            if not is_input:
                set_value(claimed, settings.output_value)
            request = create_autospec(request_type, instance=True)
            request.__enter__.return_value = request
            request.set_value.side_effect = set_value
            request.get_value.side_effect = lambda offset: Value(int(Path(names[offset]).exists()))
            return request

        chip = create_autospec(chip_type, instance=True)
        chip.__enter__.return_value = chip
        chip.__exit__ = MagicMock(return_value=False)
        chip.get_info.return_value = SimpleNamespace(num_lines=len(names))
        chip.get_line_info.side_effect = lambda offset: SimpleNamespace(name=names[offset])
        chip.request_lines.side_effect = request_lines
        return chip

    monkeypatch.setattr(gpiod, "Chip", open_chip)
    monkeypatch.setattr(Path, "glob", lambda *_: map(Path, chips))
    return writes


@pytest.fixture(params=["gpiod", "rpi", "jetson"])
def board(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # where a file named like an input makes it high
    if request.param == "gpiod":
        yield "gpiod", fake_chips(monkeypatch).copy
        return
    monkeypatch.syspath_prepend(STANDINS)
    monkeypatch.setenv("PIN_LOG", str(tmp_path / "pins"))
    yield (
        request.param,
        lambda: [(line.split()[1], line.endswith("1")) for line in (tmp_path / "pins").read_text().splitlines()],
    )
    for name in ("RPi", "RPi.GPIO", "Jetson", "Jetson.GPIO"):
        sys.modules.pop(name, None)


def test_pins_start_at_their_levels_and_follow_writes(board):
    driver, writes = board
    pins = open_pins(driver, {"GPIO27": True, "GPIO17": False})
    pins.write("GPIO17", True)
    pins.write("GPIO27", False)
    pins.close()
    assert writes() == [("GPIO27", True), ("GPIO17", False), ("GPIO17", True), ("GPIO27", False)]


def test_an_input_follows_its_contact(board):
    driver, writes = board
    pins = open_inputs(driver, ["GPIO17", "GPIO27"])
    Path("GPIO27").touch()
    assert (pins.read("GPIO17"), pins.read("GPIO27"), writes()) == (False, True, [])


@pytest.mark.parametrize("pin", ["GPIO99", "17"])
def test_an_unknown_pin_is_refused(board, pin):
    with pytest.raises(InputError):
        open_pins(board[0], {pin: False})


def test_a_line_that_is_held_names_its_chip(monkeypatch):
    fake_chips(monkeypatch, busy=True)
    with pytest.raises(InputError, match="gpiochip4: Device or resource busy"):
        open_pins("gpiod", {"GPIO17": False})


@pytest.mark.parametrize(("driver", "library"), [("rpi", "RPi.GPIO"), ("jetson", "Jetson.GPIO")])
def test_a_missing_library_is_not_replaced_by_another(monkeypatch, driver, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"{library} did not start"):
        open_pins(driver, {"GPIO17": False})
