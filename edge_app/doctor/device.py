"""Whether a board can do what its device.toml asks. A running device is asked, and is not disturbed."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from concurrent.futures import TimeoutError as Overdue
from contextlib import closing

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import application_of, installed
from edge_app.core.events import Payload
from edge_app.core.health import remedy_for
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.doctor.baseline import check_baseline
from edge_app.doctor.finding import Finding
from edge_app.ipc import control_requests, control_socket
from edge_app.ipc.commands import command_clashes
from edge_app.offline.autotune import Tuner
from edge_app.offline.dry_run import run_dry
from edge_app.offline.replay import QUICKEST_ALARM_S
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.system.state_lock import claim_state
from firmware import keys
from firmware.errors import FirmwareError
from firmware.slots import TRIAL, Stored
from hw import survey
from hw.errors import InputError
from hw.gpio import header_library, open_pins

_TROUBLES = (InputError, FirmwareError, OSError, ModuleNotFoundError)
_NOT_YET_MONITORING = ("no_model", "learning")
_ROOM_BYTES = 100 << 20
_LISTEN_S = 4.0
_OPEN_S = 15.0
_PULSE_S = 1.0


def check_device(config: DeviceConfig) -> Iterator[Finding]:
    yield _state_folder(config)
    for problem in (*installed().problems.values(), *command_clashes()):
        yield Finding("plugins", "problem", problem)
    try:
        yield from _keys(config)
        status = control_socket.ask(config.state_dir, control_requests.Status())
    except _TROUBLES as error:
        yield Finding("config", "problem", _told(error))
        return
    yield Finding("device", "ok", "running" if status else "not running; `systemctl start edgewarden` starts it")
    for monitor in config.monitor:
        try:
            yield from _monitor(config, monitor, status)
        except _TROUBLES as error:
            yield Finding(monitor.name, "problem", _told(error))
    try:
        yield from _pins(config, is_running=bool(status))
    except _TROUBLES as error:
        yield Finding("pins", "problem", _told(error))


def pulse(config: DeviceConfig) -> Iterator[str]:
    """Turns each output active in turn, and yields its name as it does."""
    resting = {pin: config.gpio.is_high(pin, is_active=False) for pin in config.pins}
    if config.gpio.driver == "none" or not resting:
        raise InputError("--pulse: device.toml has no output to pulse")
    if control_socket.ask(config.state_dir, control_requests.Status()):
        raise InputError("--pulse: the running device holds the pins; `systemctl stop edgewarden` first")
    # A device on a read-only state folder cannot be asked, but has claimed it.
    with claim_state(config.state_dir), closing(open_pins(config.gpio.driver, resting)) as pins:
        try:
            for pin, high in resting.items():
                pins.write(pin, not high)
                try:
                    yield pin
                    time.sleep(_PULSE_S)
                finally:
                    pins.write(pin, high)
                time.sleep(_PULSE_S / 2)
        finally:
            if fault_pin := config.gpio.fault_pin:  # nothing is being monitored
                pins.write(fault_pin, not resting[fault_pin])


def _state_folder(config: DeviceConfig) -> Finding:
    folder = next(path for path in (config.state_dir, *config.state_dir.parents) if os.path.lexists(path))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        remedy = "run this with sudo, or mount a writable partition there"
        return Finding("state", "problem", f"{folder} cannot be written; {remedy}")
    free_bytes = shutil.disk_usage(folder).free
    text = f"{config.state_dir}, {free_bytes >> 20} MiB free"
    if survey.is_in_memory(folder):
        return Finding("state", "warning", f"{text}, but lost at power-off; mount a writable partition there")
    if free_bytes < _ROOM_BYTES:
        return Finding("state", "warning", f"{text}; free some, for evidence and updates")
    return Finding("state", "ok", text)


def _keys(config: DeviceConfig) -> Iterator[Finding]:
    keyring = config.keyring()
    if keyring.current:
        yield Finding("keys", "ok", f"trusts {', '.join(map(keys.fingerprint, keyring.current))}")
    elif not keyring.damaged:
        remedy = "list the .pub file from `edgewarden keygen` in trusted_keys"
        if all(config.slots(monitor).has_never_held_a_model for monitor in config.monitor):
            yield Finding("keys", "warning", f"trusts none, which only a model needs; before you flash one, {remedy}")
        else:
            yield Finding("keys", "problem", f"trusts none; {remedy}")
    for remedy in keyring.damaged.values():
        yield Finding("keys", "problem", remedy)
    secrets = [config.mqtt.password_file, config.mqtt.key_file] if config.mqtt else []
    for secret in filter(None, [*secrets, config.console.token_file if config.console else None]):
        if secret.stat().st_mode & 0o004:
            yield Finding("keys", "warning", f"{secret} can be read by everyone; `chmod o-r` it")


def _tuner(config: DeviceConfig) -> Tuner:
    """A monitor without a model has a finding of its own."""
    stored = {monitor.name: config.slots(monitor).current() for monitor in config.monitor}
    return Tuner(config.monitor, {name: each.bundle for name, each in stored.items() if each})


def _monitor(config: DeviceConfig, monitor: MonitorConfig, status: Payload | None) -> Iterator[Finding]:
    slots = config.slots(monitor)
    listener = listener_for(monitor, monitor.source) if slots.has_never_held_a_model else None
    if listener:
        checked = Monitor(listener, monitor)
    else:
        stored = slots.load()
        yield from _model(config, monitor, stored)
        checked = Monitor(stored.bundle, monitor)
    if checked.can_learn:
        loaded = StoredBaseline(config.state_dir, monitor.name).load()
        checked.baseline_watch.use(loaded.baseline)
        yield from check_baseline(config, monitor.name, loaded, has_model=listener is None)
    yield _input(checked, monitor, status)


def _model(config: DeviceConfig, monitor: MonitorConfig, stored: Stored) -> Iterator[Finding]:
    bundle, slot, damage = stored
    for trouble in damage.values():
        yield Finding(monitor.name, "problem", f"an earlier model runs, since {trouble}")
    config.check_may_run(monitor, bundle)
    step_ms = run_dry(bundle, monitor.threads).step_ms
    manifest = bundle.manifest
    probation = " on probation" if slot == TRIAL else ""
    text = f"{manifest.application} model {manifest.model_version}{probation}, {step_ms:.2g} ms a step"
    remedy = "train a smaller model, or use a faster board"
    hop_ms = monitor.hop_ms or manifest.hop_ms
    if longer_hop_ms := _tuner(config).longer_hop_ms(monitor.name):
        slowed = f"so it decides every {longer_hop_ms:g} ms, not every {manifest.hop_ms:g}, and reacts later"
        yield Finding(monitor.name, "warning", f"{text}, {slowed}; {remedy}")
    elif hop_ms < step_ms and application_of(bundle).is_continuous:
        skips = f"but input comes every {hop_ms:g} ms, so some decisions are skipped"
        yield Finding(monitor.name, "warning", f"{text}, {skips}; {remedy}")
    else:
        yield Finding(monitor.name, "ok", text)


def _input(checked: Monitor, monitor: MonitorConfig, status: Payload | None) -> Finding:
    if status is None:
        cause = _listen(checked, monitor)
    elif status["is_stalled"]:
        raise InputError("the running device has frozen; `systemctl restart edgewarden`")
    else:
        cause = status["states"].get(monitor.name, {"cause": "starting"})["cause"]
    if cause is None:
        return Finding(monitor.name, "ok", "its input is good")
    if cause in _NOT_YET_MONITORING and checked.pipeline is None:  # which only a deaf sensor outranks
        return Finding(
            monitor.name, "ok", "its microphone gives sound" + (", and it is learning" if cause == "learning" else "")
        )
    is_mild = cause in ("starting", "unfamiliar", "clipping")
    return Finding(monitor.name, "warning" if is_mild else "problem", f"{cause}. {remedy_for(cause)}")


def _listen(monitor: Monitor, config: MonitorConfig) -> str | None:
    """The cause of ill health after some seconds of input. On a thread, since a read has no time limit."""
    outcome: Future[str | None] = Future()
    listen_s = QUICKEST_ALARM_S + 1 if monitor.baseline_watch.raises_alarms else _LISTEN_S

    def listen() -> None:
        try:
            with closing(monitor.application.open_source(config.source, config, 0.0)) as source:
                for block in iter(source.read, None):
                    if list(monitor.feed([block])) and block.end_s > listen_s:
                        break
            cause = monitor.health.cause
            if cause in _NOT_YET_MONITORING and monitor.intake:  # it would hide hum and clipping
                cause = monitor.intake.input_problem or cause
            outcome.set_result(cause)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=listen, daemon=True).start()
    try:
        return outcome.result(_OPEN_S + listen_s)
    except Overdue:
        return "no_samples"


def _pins(config: DeviceConfig, is_running: bool) -> Iterator[Finding]:
    gpio = config.gpio
    wanted = [*config.pins, *config.input_pins]
    if gpio.driver == "none" or not wanted:
        yield Finding("pins", "warning", "none is driven, so no lamp or horn will show an alarm; see [gpio]")
        return
    if gpio.driver == "gpiod":
        holders = {name: holder for lines in survey.gpio_lines().values() for name, holder in lines.items()}
        if missing := [pin for pin in wanted if pin not in holders]:
            raise InputError(f"no line is named {', '.join(missing)}; use the names listed under gpio")
        if taken := [pin for pin in wanted if holders[pin] not in (None, "edgewarden" if is_running else None)]:
            raise InputError(f"{taken[0]} is held by '{holders[taken[0]]}'; stop that, or choose another pin")
    else:
        header_library(gpio.driver, {})
    yield Finding("pins", "ok", f"{' '.join(wanted)} with {gpio.driver}")
    if gpio.fault_pin and gpio.is_high(gpio.fault_pin, is_active=True):
        remedy = "list it in active_low, and wire it so that low means a fault"
        yield Finding("pins", "warning", f"{gpio.fault_pin} shows no fault when the board is dead; {remedy}")
    if gpio.driver != "gpiod" or survey.outputs_persist():
        remedy = "watch a heartbeat_pin with a relay, or use gpiod with dtparam=strict_gpiod in config.txt"
        text = "outputs keep their level if the device is killed"
        if gpio.heartbeat_pin:
            yield Finding("pins", "ok", f"{text}; only {gpio.heartbeat_pin} shows that it lives")
        else:
            yield Finding("pins", "warning", f"{text}, which then looks healthy; {remedy}")


def _told(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; see that it is there, and that the device's user may read it"
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed; install the `device` extra"
    return str(error)
