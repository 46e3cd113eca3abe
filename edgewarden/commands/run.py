"""The `run` command. It shows a fault first, and only then loads what it needs."""

import json
import logging
import os
import shlex
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edge_app.realtime.watchdog import feed_watchdog, is_under_systemd
from edge_app.startup import claim_device
from edge_app.system.held_pins import PIN_ERRORS, HeldPins
from edge_app.system.signals import setting_on_stop
from edge_app.system.state_lock import InUseError, claim_state
from edgewarden.commands.options import AsJson, OptionalConfig, config_path, own_device
from edgewarden.problems import PROBLEMS, one_line

if TYPE_CHECKING:
    from edge_app.config.device import DeviceConfig

_FIRST_RETRY_S = 2.0
_LATER_RETRY_S = 10.0
_LAST_PROBLEM = "EDGEWARDEN_LAST_PROBLEM"
log = logging.getLogger(__name__)


def run(config: OptionalConfig = None, as_json: AsJson = False) -> None:
    """Monitor the sensors, drive the pins and report over MQTT."""
    path = config_path(config)
    stopping = threading.Event()
    with closing(HeldPins()) as pins:
        try:
            with claim_device(path, pins) as has_state:
                wants_restart = _run_device(path, has_state, pins, stopping, as_json)
        except Exception as error:
            if isinstance(error, InUseError) or not _must_stay(pins):
                raise
            _show_fault_until_retry(error, stopping)
            wants_restart = True
        if wants_restart and not stopping.is_set():
            pins.keep_across_exec()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])  # this process has threads, and may not fork


def _run_device(path: Path, has_state: bool, pins: HeldPins, stopping: threading.Event, as_json: bool) -> bool:
    from edge_app.supervisor import run_device
    from edgewarden.commands.text.events import describe_event

    device = own_device(path)
    if _LAST_PROBLEM in os.environ:
        feed_watchdog(status="")
    with ExitStack() as locks:
        if not has_state:
            locks.enter_context(claim_state(device.state_dir))
        with suppress(*PIN_ERRORS):  # `run_device` tells, unless there is a worse problem
            pins.claim(device.gpio.driver, device.resting_levels)
        with suppress(*PROBLEMS):  # likewise
            _say_how_to_commission(device, path)
        return run_device(device, pins, stopping, json.dumps if as_json else describe_event, _must_stay(pins))


def _say_how_to_commission(device: "DeviceConfig", path: Path) -> None:
    from edge_app.core.listener import listener_for
    from edge_app.doctor.baseline import commissioning_advice
    from edge_app.service.storage.stored_baselines import StoredBaseline

    def has_confirmed_baseline(name: str) -> bool:
        baseline = StoredBaseline(device.state_dir, name).load().baseline
        return baseline is not None and baseline.is_confirmed

    names = [
        monitor.name
        for monitor in device.monitor
        if device.slots(monitor).has_never_held_a_model
        and listener_for(monitor, monitor.source)
        and not has_confirmed_baseline(monitor.name)
    ]
    if names:
        advice = commissioning_advice(device, f"edgewarden learn --config {shlex.quote(str(path))}")
        log.info("Not yet monitoring: %s. To begin, %s.", ", ".join(names), advice)


def _must_stay(pins: HeldPins) -> bool:
    """Whether ending would take the fault off the pin, or only have systemd start the device again."""
    return pins.are_released_at_exit or is_under_systemd()


def _show_fault_until_retry(error: Exception, stopping: threading.Event) -> None:
    is_expected = isinstance(error, PROBLEMS)
    problem = one_line(error)
    is_new_problem = os.environ.get(_LAST_PROBLEM) != ascii(problem)
    os.environ[_LAST_PROBLEM] = ascii(problem)
    deadline_s = time.monotonic() + (_FIRST_RETRY_S if is_new_problem else _LATER_RETRY_S)
    log.error("edgewarden: %s. Trying again shortly", problem, exc_info=None if is_expected else error)
    with setting_on_stop(stopping):
        while time.monotonic() < deadline_s and not stopping.is_set():
            feed_watchdog(f"Not monitoring: {problem}")
            time.sleep(0.25)
