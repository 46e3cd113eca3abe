"""A monitor's input for `record`: from the running device, or else from the sensor, with or without a model."""

import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from edge_app.apps.conveyor.application import open_camera
from edge_app.apps.rivets.application import open_probe
from edge_app.config.device import DeviceConfig, MonitorConfig
from edge_app.core.applications import application_named
from edge_app.ipc import control_socket
from edge_app.realtime.input_pins import InputPins
from edge_app.recording.block_json import from_json
from firmware.manifest import Manifest
from hw import scan_file, sound_file
from hw.alsa import AlsaSource
from hw.errors import InputError
from hw.gpio import open_pins
from hw.paced import PacedSource
from hw.source import Block, ScanBlock, Source

DEFAULT_RATE_HZ = 48_000
_BLOCK_S = 0.02
_FRAME_PX = (1280, 720)
_POLL_S, _PATIENCE_S = 0.1, 15.0
_ROW_ENDS_AFTER_S = 1.0


def blocks_of(
    config: DeviceConfig, monitor: MonitorConfig, manifest: Manifest | None, rate_hz: int | None
) -> Iterator[Block]:
    if control_socket.ask(config.state_dir, {"request": "status"}):
        if rate_hz:
            raise InputError("--rate: the running device has set the rate; stop it, or leave the option out")
        yield from _tapped(config, monitor)
        return
    with closing(_open(monitor, manifest, rate_hz)) as source:
        blocks = iter(source.read, None)
        yield from _in_rows(blocks, config, monitor) if monitor.source.startswith("serial:") else blocks


def _tapped(config: DeviceConfig, monitor: MonitorConfig) -> Iterator[Block]:
    request, heard_at_s = {"request": "listen", "id": uuid.uuid4().hex, "monitor": monitor.name}, time.monotonic()
    while answer := control_socket.ask(config.state_dir, request):
        yield from map(from_json, answer["blocks"])
        heard_at_s = time.monotonic() if answer["blocks"] else heard_at_s
        if time.monotonic() - heard_at_s > _PATIENCE_S:
            raise InputError(f"monitor '{monitor.name}' gets no input; `edgewarden doctor` says why")
        time.sleep(_POLL_S)


def _open(monitor: MonitorConfig, manifest: Manifest | None, rate_hz: int | None) -> Source[Block]:
    kind, _, place = monitor.source.partition(":")
    if manifest and not rate_hz:
        return application_named(manifest.application, manifest.front_end).open_source(monitor.source, monitor, 0.0)
    suffix = Path(place).suffix.lower() if kind == "file" else None
    if kind == "alsa":
        return AlsaSource(place, rate_hz or DEFAULT_RATE_HZ, _BLOCK_S, (monitor.channel or 0) + 1, 0.0)
    if suffix in sound_file.SUFFIXES:
        return PacedSource(sound_file.SoundFileSource(Path(place), _BLOCK_S))
    if kind == "serial" or suffix in scan_file.SUFFIXES:
        return open_probe(monitor.source, monitor, 0.0)
    return open_camera(monitor.source, monitor.frame_px or _FRAME_PX, 0.0)


def _in_rows(blocks: Iterator[Block], config: DeviceConfig, monitor: MonitorConfig) -> Iterator[Block]:
    """By the row pin, or without one, by the instrument's pauses."""
    driver, row_pin, instrument_pin = config.gpio.driver, monitor.row_pin, monitor.instrument_pin

    def level(is_active: bool) -> dict[str, bool]:
        return {instrument_pin: is_active != (instrument_pin in config.gpio.active_low)} if instrument_pin else {}

    with (
        closing(InputPins(driver, [row_pin] if row_pin else [])) as input_pins,
        closing(open_pins(driver, level(False))) as pins,
    ):
        is_scanning, heard_at_s = False, -_ROW_ENDS_AFTER_S
        try:
            for block in blocks:
                assert isinstance(block, ScanBlock)
                heard_at_s = block.end_s if block.readings else heard_at_s
                is_on = (
                    input_pins.poll(time.monotonic())[row_pin]
                    if row_pin
                    else block.end_s - heard_at_s < _ROW_ENDS_AFTER_S
                )
                for pin, high in level(is_on or not row_pin).items():
                    pins.write(pin, high)
                if is_on and not is_scanning:
                    yield ScanBlock(block.end_s, mark="start_row")
                yield replace(block, mark="end_row") if is_scanning and not is_on else block
                is_scanning = is_on
        finally:
            for pin, high in level(False).items():
                pins.write(pin, high)
