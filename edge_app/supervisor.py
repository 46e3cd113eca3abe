"""Starts the real-time process beside the service, and sees to it that neither outlives the other."""

import gc
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from queue import SimpleQueue

from edge_app.config.device import DeviceConfig
from edge_app.core.payloads import EventPayload
from edge_app.ipc import control_socket
from edge_app.ipc.commands import command_clashes
from edge_app.realtime.loop import Start, run_realtime
from edge_app.service.loop import STOP_WITHIN_S, Service, open_outbox
from edge_app.service.storage.outbox import Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.service.storage.stored_dials import StoredDials
from edge_app.service.updates.model_manager import ModelManager, News
from edge_app.system.held_pins import HeldPins
from edge_app.system.line_writer import LineWriter, logging_in_background
from edge_app.system.signals import setting_on_stop
from hw.errors import InputError

log = logging.getLogger(__name__)


def run_device(
    config: DeviceConfig,
    pins: HeldPins,
    stopping: threading.Event,
    describe: Callable[[EventPayload], str],
    waits_for_flash: bool,
) -> bool:
    """Monitor until every source has ended, or until SIGINT or SIGTERM. The caller has claimed the state folder.

    Returns True instead if a model on probation has brought the device down, and it should be started again.
    `waits_for_flash` lets it run although every monitor has lost its model.
    """
    with ExitStack() as stack:
        stack.enter_context(setting_on_stop(stopping))
        for clash in command_clashes():
            log.error("%s", clash)
        outbox = open_outbox(config)
        news: SimpleQueue[News] = SimpleQueue()
        managers = {monitor.name: ModelManager(config, monitor, news) for monitor in config.monitor}
        for manager in managers.values():
            stack.callback(manager.stop)
        starts = _starts(config, managers, outbox, waits_for_flash)
        if not (waits_for_flash or any(start.bundle or start.is_new for start in starts.values())):
            raise InputError(starts[config.monitor[0].name].trouble)
        pins.claim(config.gpio.driver, config.resting_levels)
        listener = stack.enter_context(control_socket.listen(config.state_dir))
        ours, theirs = multiprocessing.Pipe()

        def child() -> None:
            ours.close()  # or the child would never see the service die
            listener.close()
            run_realtime(config, starts, pins, theirs, stopping)

        def set_fault_pin() -> None:
            if pin := config.gpio.fault_pin:
                pins.write(pin, config.resting_levels[pin])

        gc.freeze()  # or a collection would write to every object, and so copy the memory that the two share
        # Forked before this process has threads, and with no second start-up to wait for.
        process = multiprocessing.get_context("fork").Process(target=child, name="realtime")
        process.start()
        theirs.close()
        try:
            stack.enter_context(logging_in_background())
            output = stack.enter_context(closing(LineWriter(sys.stdout)))
            service = Service(config, ours, managers, news, outbox, lambda event: output.write(describe(event)))
            stack.callback(service.close)
            threading.Thread(
                target=control_socket.serve, args=(listener, service.answer), name="control", daemon=True
            ).start()
            service.relay(stopping, set_fault_pin)
        finally:
            process.terminate()
            process.join(STOP_WITHIN_S)
            process.kill()
            process.join()
            if process.exitcode:  # it had no chance to raise the fault pin
                pins.rest()
        if stopping.is_set():
            return False
        was_killed = process.exitcode == -signal.SIGKILL  # which is no doing of a model that only waits
        if process.exitcode and not service.revert_trials("the device crashed while it ran", was_killed):
            raise InputError(f"the real-time process died with status {process.exitcode}; start the device again")
        return service.wants_restart


def _starts(
    config: DeviceConfig, managers: Mapping[str, ModelManager], outbox: Outbox, waits_for_flash: bool
) -> dict[str, Start]:
    alarms = StoredAlarms(outbox)
    dials = StoredDials(outbox, config).dials
    starts = {}
    for name, manager in managers.items():
        memory, model = alarms.recall(name)
        bundle = manager.start(alarming_model=model if memory.standing else "")
        if bundle:
            alarms.check_labels(name, bundle.manifest.labels)
        baseline = StoredBaseline(config.state_dir, name).load().baseline
        memory = alarms.recall(name).memory
        starts[name] = Start(bundle, memory, manager.trouble, dials[name], baseline, manager.is_new, waits_for_flash)
    return starts
