"""The device's output pins."""

from collections.abc import Callable, Mapping

from edge_app.config.device import DeviceConfig
from edge_app.core.monitor import Outputs
from hw.gpio import PinWriter


class OutputPins:
    """Before the first decision and after the last, the fault pin is active and no other is."""

    def __init__(self, config: DeviceConfig, writer: PinWriter, on_change: Callable[[str, bool], None]) -> None:
        """`writer` has the pins at their resting levels. `on_change` is told a pin's new level."""
        self._config, self._gpio = config, config.gpio
        self._on_change = on_change
        self._resting = {pin: pin == config.gpio.fault_pin for pin in config.pins}
        self._active = dict(self._resting)
        self._held_until_s = dict.fromkeys(config.pins, 0.0)
        self._writer = writer

    def show(self, monitors: Mapping[str, Outputs], beat: bool, now_s: float) -> None:
        wanted: dict[str | None, bool] = {}
        for config in self._config.monitor:
            outputs = monitors[config.name]
            wanted[config.alarm_pin] = bool(outputs.alarms)
            wanted.update({pin: label in outputs.alarms for label, pin in config.label_pins.items()})
            # Monitors may share a horn.
            wanted[config.horn_pin] = wanted.get(config.horn_pin) or outputs.horn
            wanted[config.instrument_pin] = outputs.instrument
        wanted[self._gpio.fault_pin] = any(outputs.fault for outputs in monitors.values())
        changes = {}
        for pin, is_active in wanted.items():
            if pin and is_active != self._active[pin] and (is_active or now_s >= self._held_until_s[pin]):
                changes[pin], self._held_until_s[pin] = is_active, now_s + self._gpio.min_pulse_ms / 1000
        self._write(changes | ({self._gpio.heartbeat_pin: beat} if self._gpio.heartbeat_pin else {}))

    def note_fault_pin_set(self) -> None:
        """By the other process."""
        if self._gpio.fault_pin:
            self._active[self._gpio.fault_pin] = True

    def close(self) -> None:
        self._write(self._resting)

    def _levels(self, active: Mapping[str, bool]) -> dict[str, bool]:
        return {pin: is_active != (pin in self._gpio.active_low) for pin, is_active in active.items()}

    def _write(self, active: Mapping[str, bool]) -> None:
        changes = self._levels({pin: is_active for pin, is_active in active.items() if self._active[pin] != is_active})
        for pin, high in changes.items():
            self._writer.write(pin, high)
        self._active.update(active)
        for pin, high in changes.items():
            if pin != self._gpio.heartbeat_pin:
                self._on_change(pin, high)
