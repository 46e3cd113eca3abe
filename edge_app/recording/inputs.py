"""A monitor's input for `record`: from the running device, or else from the sensor, with or without a model."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing

from edge_app.config.device import DeviceConfig, GpioConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import application_named
from edge_app.ipc import control_requests, control_socket
from edge_app.realtime.input_pins import InputPins
from edge_app.recording.block_json import from_json
from edge_app.recording.recorders import recording_plugin
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.gpio import open_pins
from hw.source import Block

_POLL_S = 0.1
_PATIENCE_S = 15.0


def blocks_of(
    config: DeviceConfig, monitor: MonitorConfig, manifest: Manifest | None, rate_hz: int | None
) -> Iterator[Block]:
    if control_socket.ask(config.state_dir, control_requests.Status()):
        if rate_hz:
            raise InputError("--rate: the running device has set the rate; stop it, or leave the option out")
        yield from _from_running_device(config, monitor)
        return
    plugin = recording_plugin(monitor, manifest)
    if manifest and not rate_hz:
        source = application_named(manifest.application, manifest.front_end).open_source(monitor.source, monitor, 0.0)
    else:
        source = plugin.open_without_model(monitor.source, monitor, rate_hz)
    with closing(source):
        yield from plugin.blocks_to_record(source, monitor.source, monitor, _OwnPins(config.gpio, monitor))


def _from_running_device(config: DeviceConfig, monitor: MonitorConfig) -> Iterator[Block]:
    request = control_requests.Listen(id=uuid.uuid4().hex, monitor=monitor.name)
    received_at_s = time.monotonic()
    while answer := control_socket.ask(config.state_dir, request):
        yield from map(from_json, answer["blocks"])
        if answer["blocks"]:
            received_at_s = time.monotonic()
        if time.monotonic() - received_at_s > _PATIENCE_S:
            raise InputError(f"monitor '{monitor.name}' gets no input; `edgewarden doctor` says why")
        time.sleep(_POLL_S)


class _OwnPins:
    """Claims a monitor's pins of an application's own on entry, and leaves its outputs inactive on exit."""

    def __init__(self, gpio: GpioConfig, monitor: MonitorConfig) -> None:
        self._gpio = gpio
        self._inputs = monitor.own_input_pins
        self._outputs = monitor.own_output_pins

    def __enter__(self) -> "_OwnPins":
        inactive = {pin: self._gpio.is_high(pin, is_active=False) for pin in self._outputs.values()}
        with ExitStack() as claims:
            self._reader = claims.enter_context(closing(InputPins(self._gpio.driver, list(self._inputs.values()))))
            self._writer = claims.enter_context(closing(open_pins(self._gpio.driver, inactive)))
            for key in self._outputs:
                claims.callback(self.write, key, False)
            self._claims = claims.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._claims.close()

    def read(self, key: str) -> bool:
        return key in self._inputs and self._reader.poll(time.monotonic())[self._inputs[key]]

    def write(self, key: str, is_active: bool) -> None:
        if pin := self._outputs.get(key):
            self._writer.write(pin, self._gpio.is_high(pin, is_active))
