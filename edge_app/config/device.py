"""device.toml. Relative paths in it start from the file's own folder."""

import re
import socket
from collections import Counter
from fnmatch import fnmatchcase
from ipaddress import ip_address
from math import isclose
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
    IPvAnyAddress,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge_app.config.broker import Broker
from edge_app.config.loading import Place, beside_config, load_toml, validate
from edge_app.core.applications import application_of
from edge_app.core.interfaces import Application, hops_ms
from edge_app.core.site import Site
from firmware.bundle import Bundle
from firmware.keyring import Keyring
from firmware.manifest import Record
from firmware.slots import Slots
from hw.errors import InputError
from hw.gpio import Driver


def checked_name(name: str) -> str:
    # Names become MQTT topic levels and folder names.
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError(f"{name!r} is not a name; use up to 64 letters, digits, '_', '-' and '.'")
    return name


Name = Annotated[str, AfterValidator(checked_name)]
Pin = Annotated[str, Field(min_length=1)]


class MonitorConfig(Site):
    name: Name
    source: str
    threads: StrictInt | None = Field(None, ge=1, le=64)
    alarm_pin: Pin | None = None
    horn_pin: Pin | None = None
    running_pin: Pin | None = None
    shelve_limit_s: StrictFloat = Field(8 * 3600, ge=0, le=7 * 24 * 3600)
    keep_sound: StrictBool | None = None
    label_pins: dict[str, Pin] = {}
    suppress_pin: Pin | None = None
    suppress_limit_s: StrictFloat | None = Field(None, ge=0, le=4 * 3600)
    row_pin: Pin | None = None
    instrument_pin: Pin | None = None

    @field_validator("source")
    @classmethod
    def _has_a_kind(cls, source: str, info: ValidationInfo) -> str:
        kind, _, place = source.partition(":")
        if not place:
            raise ValueError(
                f"{source!r} does not say what it is; write, for example, v4l2:PATH, alsa:NAME or file:PATH"
            )
        return f"file:{beside_config(Path(place), info)}" if kind == "file" else source

    @property
    def pins(self) -> list[str]:
        return [pin for pin in (self.alarm_pin, self.instrument_pin, *self.label_pins.values()) if pin]

    def allowed_suppression_s(self, application: Application) -> float:
        return application.suppress_limit_s if self.suppress_limit_s is None else self.suppress_limit_s

    def check_fits(self, bundle: Bundle) -> None:
        application = application_of(bundle)
        try:
            faults = application.judge(bundle.manifest, self).faults
        except InputError as error:
            raise InputError(f"{bundle.name} on monitor '{self.name}': {error}") from error
        if self.hop_ms and not any(isclose(self.hop_ms, each, rel_tol=0.01) for each in hops_ms(application)):
            possible = ", ".join(f"{each:g}" for each in hops_ms(application))
            raise InputError(f"{bundle.name} on monitor '{self.name}': its hop_ms can only be {possible}")
        unusable = ("suppress_pin", "suppress_limit_s") if application.works_in_rows else ("row_pin", "instrument_pin")
        if given := [key for key in unusable if getattr(self, key)]:
            raise InputError(f"{bundle.name} on monitor '{self.name}': `{given[0]}` has no use with it; remove the key")
        if self.suppress_pin and not self.allowed_suppression_s(application):
            raise InputError(f"{bundle.name} on monitor '{self.name}': suppress_pin needs a suppress_limit_s above 0")
        if unknown := [label for label in self.label_pins if label not in faults]:
            raise InputError(
                f"{bundle.name}: has no fault '{unknown[0]}' for the label_pins of monitor '{self.name}'; "
                f"its faults are {', '.join(faults)}"
            )


class GpioConfig(Record):
    driver: Driver = "gpiod"
    fault_pin: Pin | None = None
    heartbeat_pin: Pin | None = None
    ack_pin: Pin | None = None
    active_low: list[Pin] = []
    min_pulse_ms: StrictInt = Field(default=100, ge=0, le=10_000)


class MqttConfig(Broker):
    outbox_events: StrictInt = Field(100_000, ge=10, le=10_000_000)
    home_assistant: StrictBool = False
    allow_recording: StrictBool = False


class ConsoleConfig(Record):
    port: StrictInt = Field(default=8080, ge=1, le=65_535)
    address: IPvAnyAddress = ip_address("127.0.0.1")
    token_file: Place | None = None
    hosts: list[str] = []  # further names under which it is reached

    @model_validator(mode="after")
    def _is_guarded(self) -> "ConsoleConfig":
        if not (self.address.is_loopback or self.token_file):
            raise ValueError("beyond loopback it needs a token_file; make one with `openssl rand -hex 16`")
        return self

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.address.is_unspecified else str(self.address)
        return f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"


class EvidenceConfig(Record):
    quota_mb: StrictFloat = Field(default=200, ge=5)
    keep_days: StrictFloat = Field(default=30, gt=0)


class DeviceConfig(Record):
    device: Name
    state_dir: Place
    trusted_keys: list[Place]
    allow_simulated: StrictBool = False
    probation_s: StrictFloat = Field(600, ge=1, le=30 * 86_400)
    monitor: list[MonitorConfig] = Field(min_length=1)
    gpio: GpioConfig = GpioConfig()
    mqtt: MqttConfig | None = None
    console: ConsoleConfig | None = None
    evidence: EvidenceConfig = EvidenceConfig()

    @model_validator(mode="after")
    def _has_no_clash(self) -> "DeviceConfig":
        monitor_names, pins = [monitor.name for monitor in self.monitor], [*self.pins, *self.input_pins]
        for kind, names in (("monitor name", monitor_names), ("pin", pins)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"the {kind} '{repeated[0]}' is used twice; give each its own")
        if strays := [pin for pin in self.gpio.active_low if pin not in self.pins]:
            raise ValueError(f"active_low names '{strays[0]}', which is no output here; remove it")
        if self.gpio.driver == "none" and any(monitor.running_pin for monitor in self.monitor):
            raise ValueError('running_pin would keep its monitor in standby for ever with the driver "none"; remove it')
        return self

    def model_post_init(self, _context: object) -> None:
        for turn, monitor in enumerate(self.monitor):
            monitor._turn = turn

    @property
    def pins(self) -> list[str]:
        """The outputs. Monitors may share a horn."""
        horns = dict.fromkeys(monitor.horn_pin for monitor in self.monitor)
        shared = [pin for pin in (*horns, self.gpio.fault_pin, self.gpio.heartbeat_pin) if pin]
        return [*(pin for monitor in self.monitor for pin in monitor.pins), *shared]

    @property
    def resting_levels(self) -> dict[str, bool]:
        """Of the outputs while nothing is monitored: the fault pin is active, and no other is."""
        return {pin: (pin == self.gpio.fault_pin) != (pin in self.gpio.active_low) for pin in self.pins}

    @property
    def input_pins(self) -> list[str]:
        """Monitors may share one for the same purpose."""
        purposes = zip(*((each.suppress_pin, each.row_pin, each.running_pin) for each in self.monitor), strict=True)
        return [pin for pins in (*purposes, [self.gpio.ack_pin]) for pin in dict.fromkeys(pins) if pin]

    def match_monitors(self, pattern: str) -> list[MonitorConfig]:
        """By name, in which `*` stands for anything."""
        if not (matched := [monitor for monitor in self.monitor if fnmatchcase(monitor.name, pattern)]):
            names = ", ".join(monitor.name for monitor in self.monitor)
            raise InputError(f"device '{self.device}' has no monitor '{pattern}'; its monitors are {names}")
        return matched

    def one_monitor(self, pattern: str) -> MonitorConfig:
        monitor, *others = self.match_monitors(pattern)
        if others:
            raise InputError(f"device '{self.device}' has several monitors; name one with --monitor")
        return monitor

    def choose_monitors(self, pattern: str | None) -> list[MonitorConfig]:
        """For `--monitor`, which only a device with one monitor can do without."""
        chosen = self.match_monitors(pattern or "*")
        if pattern is None and len(chosen) > 1:
            names = ", ".join(monitor.name for monitor in chosen)
            raise InputError(
                f"device '{self.device}' has the monitors {names}; name one with --monitor, or all with --monitor '*'"
            )
        return chosen

    def check_may_run(self, monitor: MonitorConfig, bundle: Bundle) -> None:
        monitor.check_fits(bundle)
        if bundle.manifest.data == "simulated" and not (self.allow_simulated or monitor.source.startswith("file:")):
            raise InputError(
                f"{bundle.name}: was trained on simulated data, and monitor '{monitor.name}' has a live sensor; "
                "train on its recordings, or for a trial set allow_simulated = true at the top of device.toml"
            )

    @property
    def evidence_folder(self) -> Path:
        return self.state_dir / "evidence"

    def plates_folder(self, monitor_name: str) -> Path:
        return self.state_dir / "plates" / monitor_name

    def keyring(self) -> Keyring:
        return Keyring(self.state_dir, self.trusted_keys)

    def slots(self, monitor: MonitorConfig) -> Slots:
        return Slots(self.state_dir, monitor.name, self.keyring().for_slots)


def load_config(path: Path) -> DeviceConfig:
    return validate(DeviceConfig, load_toml(path), path, context=path.absolute().parent)
