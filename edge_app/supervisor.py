"""Starts the real-time process beside the service, and sees to it that neither outlives the other."""

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from queue import SimpleQueue

from edge_app import control
from edge_app.config import DeviceConfig
from edge_app.events import Payload
from edge_app.line_writer import LineWriter, logging_in_background
from edge_app.panel import Panel
from edge_app.realtime import run_realtime
from edge_app.service import STOP_WITHIN_S, Service, log_pin, open_outbox
from edge_app.stored_alarms import StoredAlarms
from edge_app.updates.keeper import Keeper, News
from firmware.errors import FirmwareError
from hw.errors import InputError


def run_device(config: DeviceConfig, describe: Callable[[Payload], str]) -> bool:
    """Monitor until every source has ended, or until SIGINT or SIGTERM.

    Returns True instead if a model on probation has brought the device down, and it should be started again.
    """
    with ExitStack() as stack:
        listener = stack.enter_context(control.listen(config.state_dir))
        outbox = open_outbox(config)
        stored = StoredAlarms(outbox)
        alarms = {monitor.name: stored.recall(monitor.name) for monitor in config.monitor}
        memories = {name: alarm.memory for name, alarm in alarms.items()}
        news: SimpleQueue[News] = SimpleQueue()
        keepers = {monitor.name: Keeper(config, monitor, news) for monitor in config.monitor}
        for keeper in keepers.values():
            stack.callback(keeper.stop)
        bundles = {}
        for name, keeper in keepers.items():
            bundle = keeper.start(alarms[name].model if memories[name].standing else "")
            if bundle is None:
                raise keeper.trouble or FirmwareError(name)
            bundles[name] = bundle
        ours, theirs = multiprocessing.Pipe()

        def child() -> None:
            ours.close()  # or the child would never see the service die
            listener.close()
            run_realtime(config, bundles, memories, theirs)

        gc.freeze()  # or a collection would write to every object, and so copy the memory that the two share
        # Forked before this process has threads, and with no second start-up to wait for.
        process = multiprocessing.get_context("fork").Process(target=child, name="realtime")
        process.start()
        theirs.close()
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        stack.enter_context(logging_in_background())
        output = stack.enter_context(closing(LineWriter(sys.stdout)))
        try:
            service = Service(config, ours, keepers, news, outbox, lambda event: output.write(describe(event)))
            stack.callback(service.close)
            threading.Thread(target=control.serve, args=(listener, service.answer), name="control", daemon=True).start()
            service.relay(stopping)
        finally:
            process.terminate()
            process.join(STOP_WITHIN_S)
            process.kill()
            process.join()
            if process.exitcode:  # it had no chance to raise the fault pin
                Panel(config, log_pin).close()
        if stopping.is_set():
            return False
        was_killed = process.exitcode == -signal.SIGKILL  # which is no doing of a model that only waits
        if process.exitcode and not service.revert_trials("the device crashed while it ran", was_killed):
            raise InputError(f"the real-time process died with status {process.exitcode}; start the device again")
        return service.wants_restart
