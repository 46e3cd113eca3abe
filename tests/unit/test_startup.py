"""The fault pin is found in a broken config, and is held between tries to start."""

import os
import re
from pathlib import Path

import pytest

from edge_app.config.device import load_config
from edge_app.config.essentials import read_essentials
from edge_app.system import held_pins
from tests.support.file_rig import FAULT

PACKAGED = (Path(__file__).parents[2] / "firmware/package/device.toml").read_text().replace("@HOSTNAME@", "cart")


def test_no_single_typo_in_the_packaged_config_makes_the_fault_pin_show_health(tmp_path):
    text = re.sub(r" *#.*", "", PACKAGED)
    (path := tmp_path / "device.toml").write_text(text)
    assert load_config(path).resting_levels[FAULT] is False  # as a dead board's resistor makes it
    found = []
    for place in range(len(text)):
        for typo in ("", "x", text[place] * 2):
            path.write_text(text[:place] + typo + text[place + 1 :])
            _, driver, pin, is_high = read_essentials(path)
            found.append(is_high if driver and pin == FAULT else None)
            assert found[-1] is not True, path.read_text()
    assert found.count(False) > 0.9 * len(found)


def test_a_line_is_not_let_go_between_two_tries(monkeypatch):
    """A pipe stands in for the kernel's line request, which also lasts as long as any copy of its descriptor."""
    watched, line = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(held_pins.GpiodPins, "__init__", lambda *_: None)
    monkeypatch.setattr(held_pins.GpiodPins, "descriptors", [line])
    monkeypatch.setattr("hw.gpio.outputs_persist", lambda: False)
    pins = held_pins.HeldPins()
    pins.claim("gpiod", {FAULT: True})
    pins.keep_across_exec()
    assert (pins.are_released_at_exit, os.get_inheritable(line)) == (True, True)
    with pytest.raises(BlockingIOError):
        os.read(watched, 1)
    held_pins.HeldPins().claim("gpiod", {FAULT: True})
    assert os.read(watched, 1) == b""
    os.close(watched)


@pytest.mark.parametrize(
    "lines",
    [
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", GPIO27]',
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", "GPIO27]',
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", GPIO27"]',
        'fault_pin = "GPIO27"\nactive_low: GPIO27',
        'fault_pin = "GPIO2',
        'fault_pin = "GPIO27"\nactive_low = ["',
    ],
)
def test_broken_toml_never_drives_a_pin_to_the_healthy_level(tmp_path, lines):
    (path := tmp_path / "device.toml").write_text(f'[[monitor]]\nalarm_pin = "GPIO17"\n[gpio]\n{lines}')
    assert read_essentials(path).fault_is_high is not True
