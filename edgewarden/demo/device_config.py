"""The demo's device.toml, and what its pins mean."""

import re
from collections.abc import Mapping, Sequence

_DEVICE = """
device = "demo"
state_dir = "state"
trusted_keys = ["demo.pub"]
gpio = {{ driver = "none", fault_pin = "{fault_pin}" }}
mqtt = {{ url = "{broker_url}" }}
console = {{ port = {console_port} }}
"""
_MONITOR = """
[[monitor]]
name = "{name}"
source = "file:{stream}"
{own_keys}
alarm_pin = "{alarm_pin}"
label_pins = {{ {label_pins} }}
"""
_FAULT_PIN = "GPIO27"
_MAX_LABEL_PINS = 4


class DemoConfig:
    """Gives each monitor an alarm pin. A lone monitor's few faults get pins too."""

    def __init__(self, sites: Mapping[str, str], faults: Sequence[str]) -> None:
        """`sites` has each monitor's own lines of TOML, by its name."""
        self._sites = sites
        self._alarm_pins = {name: f"GPIO{17 + index}" for index, name in enumerate(sites)}
        self._label_pins = {}
        if len(sites) == 1 and len(faults) <= _MAX_LABEL_PINS:
            self._label_pins = {label: f"GPIO{5 + index}" for index, label in enumerate(faults)}

    def as_toml(self, stream: str, broker_url: str, console_port: int) -> str:
        text = _DEVICE.format(fault_pin=_FAULT_PIN, broker_url=broker_url, console_port=console_port)
        label_pins = ", ".join(f'{label} = "{pin}"' for label, pin in self._label_pins.items())
        for name, own_keys in self._sites.items():
            text += _MONITOR.format(
                name=name, stream=stream, own_keys=own_keys, alarm_pin=self._alarm_pins[name], label_pins=label_pins
            )
        return text

    def pin_legend(self) -> str:
        pins_by_meaning = {f"{name} alarm": pin for name, pin in self._alarm_pins.items()}
        pins_by_meaning.update(self._label_pins)
        for own_keys in self._sites.values():
            pins_by_meaning.update(re.findall(r'(\w+)_pin = "(\w+)"', own_keys))
        pins_by_meaning["monitor fault"] = _FAULT_PIN
        return ", ".join(f"{pin} {meaning}" for meaning, pin in pins_by_meaning.items())
