"""device.toml. Relative paths in it start from the file's own folder."""

import socket
from collections import Counter
from fnmatch import fnmatchcase
from ipaddress import ip_address
from pathlib import Path

from pydantic import Field, IPvAnyAddress, StrictBool, StrictFloat, StrictInt, model_validator

from edge_app.config.broker import Broker
from edge_app.config.loading import Place, load_toml, validate
from edge_app.config.monitor import MonitorConfig, Name
from edge_app.core.plugin import RecordFormat
from edge_app.core.site import Pin
from firmware.bundle import Bundle
from firmware.keyring import Keyring
from firmware.manifest import Record
from firmware.slots import Slots
from hw.errors import InputError
from hw.gpio import Driver, level_of


class GpioConfig(Record):
    """The `[gpio]` table: the driver, and the pins that belong to the whole device."""

    driver: Driver = Field(default="gpiod", description='"rpi" is RPi.GPIO, "jetson" Jetson.GPIO, and "none" no pins.')
    fault_pin: Pin | None = Field(default=None, description="Output: active while any monitor's health is not ok.")
    heartbeat_pin: Pin | None = Field(
        default=None, description="Output: changes every half second, as long as the real-time loop turns."
    )
    ack_pin: Pin | None = Field(default=None, description="Input: a button that acknowledges every monitor's alarm.")
    active_low: list[Pin] = Field(default=[], description="The outputs that are low while they are active.")
    min_pulse_ms: StrictInt = Field(
        default=100, ge=0, le=10_000, description="The least time for which an output stays active."
    )

    def is_high(self, pin: str, is_active: bool) -> bool:
        return level_of(pin, is_active, self.active_low)


class MqttConfig(Broker):
    """The `[mqtt]` table: the broker, and what the device does over it."""

    outbox_events: StrictInt = Field(
        default=100_000, ge=10, le=10_000_000, description="How many messages are kept while the broker is away."
    )
    home_assistant: StrictBool = Field(default=False, description="Publish Home Assistant's discovery message.")
    allow_recording: StrictBool = Field(default=False, description="Let `record` be started over MQTT.")


class ConsoleConfig(Record):
    """The `[console]` table: where the device serves its page and /metrics."""

    port: StrictInt = Field(default=8080, ge=1, le=65_535, description="The TCP port.")
    address: IPvAnyAddress = Field(
        default=ip_address("127.0.0.1"), description='Where to listen. "0.0.0.0" is every network.'
    )
    token_file: Place | None = Field(default=None, description="Holds the password. Needed beyond loopback.")
    hosts: list[str] = Field(default=[], description="Further host names under which it is reached.")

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
    """The `[evidence]` table: how much of the input behind alarms is kept."""

    quota_mb: StrictFloat = Field(default=200, ge=5, description="Beyond this, the oldest is deleted.")
    keep_days: StrictFloat = Field(default=30, gt=0, description="How long it is kept at most.")


class DeviceConfig(Record):
    """A whole device.toml."""

    device: Name = Field(description="Its name over MQTT, which no other device may have.")
    state_dir: Place = Field(description="The state folder: the only place that the device writes to.")
    trusted_keys: list[Place] = Field(description="The public keys whose signatures it accepts.")
    allow_simulated: StrictBool = Field(
        default=False, description="Let a model that was trained on simulated data use a live sensor."
    )
    probation_s: StrictFloat = Field(
        default=600, ge=1, le=30 * 86_400, description="How long a new model must work before it has passed."
    )
    monitor: list[MonitorConfig] = Field(min_length=1)
    gpio: GpioConfig = GpioConfig()
    mqtt: MqttConfig | None = None
    console: ConsoleConfig | None = None
    evidence: EvidenceConfig = EvidenceConfig()

    @model_validator(mode="after")
    def _has_no_clash(self) -> "DeviceConfig":
        monitor_names = [monitor.name for monitor in self.monitor]
        pins = [*self.pins, *self.input_pins]
        for kind, names in (("monitor name", monitor_names), ("pin", pins)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"the {kind} '{repeated[0]}' is used twice; give each its own")
        if strays := [pin for pin in self.gpio.active_low if pin not in self.pins]:
            raise ValueError(f"active_low names '{strays[0]}', which is no output here; remove it")
        if self.gpio.driver == "none" and any(monitor.running_pin for monitor in self.monitor):
            raise ValueError('running_pin would keep its monitor in standby for ever with the driver "none"; remove it')
        return self

    def model_post_init(self, _context: object) -> None:
        for index, monitor in enumerate(self.monitor):
            monitor._index = index

    @property
    def pins(self) -> list[str]:
        """The outputs. Monitors may share a horn."""
        horns = dict.fromkeys(monitor.horn_pin for monitor in self.monitor)
        shared = [pin for pin in (*horns, self.gpio.fault_pin, self.gpio.heartbeat_pin) if pin]
        return [*(pin for monitor in self.monitor for pin in monitor.pins), *shared]

    @property
    def active_at_rest(self) -> dict[str, bool]:
        """Of the outputs while nothing is monitored: the fault pin is active, and no other is."""
        return {pin: pin == self.gpio.fault_pin for pin in self.pins}

    @property
    def resting_levels(self) -> dict[str, bool]:
        """Whether each output is high while nothing is monitored."""
        return {pin: self.gpio.is_high(pin, is_active) for pin, is_active in self.active_at_rest.items()}

    @property
    def input_pins(self) -> list[str]:
        """Monitors may share one for the same purpose."""
        uses = dict.fromkeys(use for monitor in self.monitor for use in monitor.input_pins.items())
        pins = [pin for _, pin in uses]
        return [*pins, self.gpio.ack_pin] if self.gpio.ack_pin else pins

    def match_monitors(self, pattern: str) -> list[MonitorConfig]:
        """By name, in which `*` stands for anything."""
        matched = [monitor for monitor in self.monitor if fnmatchcase(monitor.name, pattern)]
        if not matched:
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
        if bundle.manifest.data == "simulated" and not (self.allow_simulated or monitor.source.file):
            raise InputError(
                f"{bundle.name}: was trained on simulated data, and monitor '{monitor.name}' has a live sensor; "
                "train on its recordings, or for a trial set allow_simulated = true at the top of device.toml"
            )

    @property
    def evidence_folder(self) -> Path:
        return self.state_dir / "evidence"

    def records_folder(self, records: RecordFormat, monitor_name: str) -> Path:
        return self.state_dir / records.folder / monitor_name

    def keyring(self) -> Keyring:
        return Keyring(self.state_dir, self.trusted_keys)

    def slots(self, monitor: MonitorConfig) -> Slots:
        return Slots(self.state_dir, monitor.name, self.keyring().for_slots)


def load_config(path: Path) -> DeviceConfig:
    return validate(DeviceConfig, load_toml(path), path, context=path.absolute().parent)
