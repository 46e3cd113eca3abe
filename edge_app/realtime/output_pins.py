"""The device's output pins."""

from collections.abc import Callable, Mapping

from edge_app.config.device import DeviceConfig
from edge_app.core.monitor import Outputs
from hw.gpio import PinWriter


class OutputPins:
    """Shows the monitors' outputs. Before the first decision and after the last, only the fault pin is active."""

    def __init__(self, config: DeviceConfig, writer: PinWriter, on_change: Callable[[str, bool], None]) -> None:
        """`writer` has the pins at their resting levels. `on_change` is told a pin's new level."""
        self._config = config
        self._gpio = config.gpio
        self._writer = writer
        self._on_change = on_change
        self._own_pins = {monitor.name: monitor.own_output_pins for monitor in config.monitor}
        self._active = config.active_at_rest
        self._held_until_s = dict.fromkeys(config.pins, 0.0)

    def show(self, monitors: Mapping[str, Outputs], beat: bool, now_s: float) -> None:
        """A pin that turns active stays so for `min_pulse_ms`, so that a PLC cannot miss it."""
        changes = {}
        for pin, is_active in self._wanted(monitors).items():
            if pin and is_active != self._active[pin] and (is_active or now_s >= self._held_until_s[pin]):
                changes[pin] = is_active
                self._held_until_s[pin] = now_s + self._gpio.min_pulse_ms / 1000
        if self._gpio.heartbeat_pin:
            changes[self._gpio.heartbeat_pin] = beat
        self._write(changes)

    def note_fault_pin_set(self) -> None:
        """The service process has set it, and this one has to clear it again."""
        if self._gpio.fault_pin:
            self._active[self._gpio.fault_pin] = True

    def close(self) -> None:
        self._write(self._config.active_at_rest)

    def _wanted(self, monitors: Mapping[str, Outputs]) -> dict[str | None, bool]:
        """Whether each pin should be active. Those that are not wired all go under None."""
        wanted: dict[str | None, bool] = {}
        for config in self._config.monitor:
            outputs = monitors[config.name]
            wanted[config.alarm_pin] = bool(outputs.alarms)
            wanted[config.unusual_pin] = outputs.unusual
            for label, pin in config.label_pins.items():
                wanted[pin] = label in outputs.alarms
            wanted[config.horn_pin] = wanted.get(config.horn_pin) or outputs.horn  # monitors may share one
            for key, pin in self._own_pins[config.name].items():
                wanted[pin] = key in outputs.own_pins
        wanted[self._gpio.fault_pin] = any(outputs.fault for outputs in monitors.values())
        return wanted

    def _write(self, active: Mapping[str, bool]) -> None:
        changed = [pin for pin, is_active in active.items() if self._active[pin] != is_active]
        for pin in changed:
            self._writer.write(pin, self._gpio.is_high(pin, active[pin]))
        self._active.update(active)
        for pin in changed:
            if pin != self._gpio.heartbeat_pin:
                self._on_change(pin, self._gpio.is_high(pin, active[pin]))
