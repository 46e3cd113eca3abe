"""The service process's loop. It passes reports on to the outputs, and leaves whatever may be slow to `SideJobs`."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue

from edge_app.config.device import DeviceConfig, MqttConfig
from edge_app.core.payloads import EventPayload
from edge_app.ipc import control_requests, messages
from edge_app.ipc.commands import BASELINE_COMMANDS
from edge_app.ipc.sender import Sender
from edge_app.recording import block_json
from edge_app.service import configured_outputs
from edge_app.service.blocking_commands import BlockingCommands
from edge_app.service.command_intake import CommandIntake
from edge_app.service.outputs.interface import Output, OutputStatus
from edge_app.service.parts import ServiceParts
from edge_app.service.state_cache import as_stopped
from edge_app.service.storage.outbox import Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from edge_app.service.updates import local
from edge_app.service.updates.model_manager import ModelManager, News
from edge_app.service.upkeep import Upkeep
from edge_app.system.clock import timestamp
from firmware.errors import FirmwareError
from hw.errors import InputError

OUTBOX = "outbox.sqlite"
STOP_WITHIN_S = 4.0
_POLL_S = 0.2
_BUSY_POLL_S = 0.005
_UPKEEP_PERIOD_S = 0.5
_REPORTS_AT_ONCE = 256  # whose events share a write to the disk
_WAITING_EVIDENCE = 64
_WAITING_FOR_MANAGER = 256
_WAITING_SCORES = 1024
_LOCAL_COMMANDS = ("ack", "shelve", "unshelve", "reset", "standby", "running", "tune", "preview", *BASELINE_COMMANDS)
# Causes of ill health that end a model's probation
_MODEL_FAULTS = {"unusable": "the source could not serve it", "crashed": "an error stopped it"}
log = logging.getLogger(__name__)


def open_outbox(config: DeviceConfig) -> Outbox:
    capacity = config.mqtt.outbox_events if config.mqtt else MqttConfig.model_fields["outbox_events"].default
    return Outbox(config.state_dir / OUTBOX, capacity)


class Service:
    """All of a device that may wait: storage, the broker, the console and updates."""

    def __init__(
        self,
        config: DeviceConfig,
        link: Connection,
        managers: Mapping[str, ModelManager],
        news: SimpleQueue[News],
        outbox: Outbox,
        show_event: Callable[[EventPayload], None],
    ) -> None:
        """`link` leads to the real-time process, and the managers write to `news`. `show_event` must not block."""
        self.wants_restart = False
        self._link = link
        self._news = news
        self._sender: Sender[messages.Request] = Sender(link)
        self._parts = ServiceParts(
            config, managers, outbox, configured_outputs.cursor_names(config), self._sender.offer, show_event
        )
        self._local_commands = BlockingCommands(
            CommandIntake(config, "a command on the board", allowed=_LOCAL_COMMANDS), self._parts.router
        )
        self._alarms = StoredAlarms(outbox)
        self._upkeep = Upkeep(self._parts, self._sender.offer)
        self._upkeep_at_s = 0.0
        self._has_heard_heartbeat = False
        self._has_reverted = False
        self._outputs: dict[str, Output] = {}
        self._output_statuses: dict[str, OutputStatus] = {}
        self._has_failed_output = False
        self._start_outputs()
        for monitor, model, event in self._alarms.end_removed(config):
            self._parts.events.add(event.stamp(config.device, monitor, model, timestamp()))
        self._parts.baselines.report_damage()
        for monitor, event in self._parts.stored_dials.follow_config():
            self._parts.events.add(managers[monitor].stamp(event))

    def relay(self, stopping: threading.Event, set_fault_pin: Callable[[], None] = lambda: None) -> None:
        """Pass reports on until the real-time process ends. If that freezes, it cannot show the fault itself."""
        was_stalled = False
        try:
            while not (stopping.is_set() or self.wants_restart):
                self.turn()
                is_stalled = self._has_heard_heartbeat and self._parts.state_cache.is_stalled
                if is_stalled and not was_stalled:
                    set_fault_pin()
                    self._sender.offer(messages.FaultPinSet())
                was_stalled = is_stalled
            self._sender.offer(messages.Stop())
            deadline_s = time.monotonic() + STOP_WITHIN_S
            while time.monotonic() < deadline_s:
                self.turn()
        except (EOFError, ConnectionResetError):
            pass
        finally:
            for monitor, state in self._parts.state_cache.states.items():
                self._tell_outputs(messages.StateReport(monitor, as_stopped(state)))

    def turn(self) -> None:
        """Wait a moment for reports, and deal with all that is due."""
        parts = self._parts
        self._spread_news()
        parts.events.announce()
        is_busy = any(status.is_busy for status in self._output_statuses.values())
        wait([self._link, parts.jobs.fileno()], _BUSY_POLL_S if is_busy else _POLL_S)
        self._take_reports()
        parts.jobs.make_calls()
        now_s = time.monotonic()
        if now_s - self._upkeep_at_s >= _UPKEEP_PERIOD_S:
            self._do_upkeep(now_s)
        parts.events.announce()
        parts.live_feed.tend(now_s)
        for name, output in self._outputs.items():
            with parts.jobs.contained(name):
                self._output_statuses[name] = output.tend(now_s)

    def answer(self, request: control_requests.Request, data: bytes) -> control_requests.Answer:
        """From the control socket's threads."""
        parts = self._parts
        match request:
            case control_requests.Status():
                return {"states": dict(parts.state_cache.states), "is_stalled": parts.state_cache.is_stalled}
            case control_requests.Listen():
                blocks = parts.live_feed.listen(request.id, request.monitor)
                return {"blocks": [block_json.to_json(block) for block in blocks]}
            case control_requests.RestoreBaseline():
                name = parts.config.one_monitor(request.monitor).name
                parts.jobs.call_and_wait(
                    "archive", partial(parts.baselines.restore, name, data, request.name, request.by)
                )
                return {}
            case control_requests.CarryOut():
                return self._local_commands.carry_out(data)
            case _:
                return local.carry_out(request, data, parts.config, parts.updater)

    def revert_trials(self, cause: str, spares_waiting: bool = False) -> bool:
        """Give up every model on probation, since nothing tells which was to blame. Returns whether there was any."""
        self._parts.jobs.wait_for("models", STOP_WITHIN_S)
        for manager in self._parts.managers.values():
            if not (spares_waiting and manager.is_waiting):
                self.wants_restart |= manager.revert(cause)
        return self.wants_restart

    def close(self) -> None:
        jobs = self._parts.jobs
        jobs.submit("scores", self._parts.previews.save)
        jobs.wait_for("models", STOP_WITHIN_S)
        jobs.wait_for("archive", STOP_WITHIN_S)
        jobs.make_calls()
        self._spread_news()
        self._parts.events.announce()
        jobs.close(STOP_WITHIN_S)
        for name, output in self._outputs.items():
            with jobs.contained(name):
                output.close()
        self._parts.outbox.close()

    def _start_outputs(self) -> None:
        for name, start in configured_outputs.STARTERS.items():
            try:
                output = start(self._parts)
            except Exception as error:
                is_expected = isinstance(error, InputError | FirmwareError | OSError)
                log.error("%s is off until the next start: %s", name, error, exc_info=not is_expected)
                self._has_failed_output = True
                continue
            if output is not None:
                self._outputs[name] = output

    def _spread_news(self) -> None:
        while not self._news.empty():
            news = self._news.get()
            if isinstance(news, dict):
                self._parts.events.add(news)
            else:
                self._sender.offer(news)

    def _do_upkeep(self, now_s: float) -> None:
        self._upkeep_at_s = now_s
        self._sender.offer(messages.Heartbeat(), room=8)
        output_flags: dict[str, bool] = {}
        for status in self._output_statuses.values():
            output_flags.update(status.health_flags)
        with self._parts.jobs.contained("upkeep"):
            self._upkeep.run(now_s, output_flags, self._has_failed_output)

    def _take_reports(self) -> None:
        for _ in range(_REPORTS_AT_ONCE):
            if not self._link.poll():
                return
            report: messages.Report = self._link.recv()
            self._parts.state_cache.heard_at_s = time.monotonic()
            if isinstance(report, messages.FatalError):
                self._end_with(report.error)
            else:
                with self._parts.jobs.contained(type(report).__name__):
                    self._handle(report)

    def _end_with(self, error: Exception) -> None:
        # What goes wrong before the real-time loop turns is the site's doing, such as a pin that is missing.
        may_be_a_model = self._has_heard_heartbeat or isinstance(error, FirmwareError)
        if may_be_a_model:
            self.revert_trials(f"the device stopped with it: {error}")
        self.wants_restart |= self._has_reverted  # the earlier model may suit the source
        if not self.wants_restart:
            raise error

    def _handle(self, report: messages.Report) -> None:
        parts = self._parts
        match report:
            case messages.EventReport():
                parts.events.add(report.event)
                self._alarms.store(report.monitor, report.memory, report.event["model"])
                parts.jobs.submit("models", partial(self._judge_model, report.monitor, report.event))
            case messages.MemoryReport():
                self._alarms.store(report.monitor, report.memory, report.model)
            case messages.LearningReport():
                parts.jobs.submit("archive", partial(parts.baselines.take_learning, report))
            case messages.StretchReport():
                parts.jobs.submit("archive", partial(parts.baselines.take_stretch, report), _WAITING_EVIDENCE)
            case messages.TuneReport():
                parts.stored_dials.store(report.monitor, report.dial)
            case messages.ScoresReport():
                parts.jobs.submit("scores", partial(parts.previews.add, report.monitor, report.scores), _WAITING_SCORES)
            case messages.StateReport():
                parts.state_cache.states[report.monitor] = report.state
                take_state = parts.managers[report.monitor].take_state
                parts.jobs.submit("models", partial(take_state, report.state), _WAITING_FOR_MANAGER)
                self._tell_outputs(report)
            case messages.MetricsReport():
                parts.state_cache.metrics[report.monitor] = report.metrics
                take_metrics = parts.managers[report.monitor].take_metrics
                parts.jobs.submit("models", partial(take_metrics, report.metrics), _WAITING_FOR_MANAGER)
                self._tell_outputs(report)
            case messages.ReplyReport():
                parts.events.announce()  # so that whoever has the reply finds its events
                parts.router.take_reply(report.reply)
            case messages.ViewReport():
                render = partial(parts.live_feed.take_view, report.monitor, report.view, report.findings)
                parts.jobs.submit("views", render, room=2 * len(parts.managers))
            case messages.BlocksReport():
                parts.live_feed.take_blocks(report.monitor, report.blocks)
            case messages.InputSample():
                parts.updater.inputs[report.monitor] = report.block
            case messages.EvidenceReport():
                self._keep_evidence(report)
            case messages.UnfitModel():
                revert = parts.managers[report.monitor].revert
                parts.jobs.submit("models", partial(revert, f"it does not run here: {report.cause}", report.model))
            case messages.PinReport():
                log.info("pin %s %s", report.pin, "HIGH" if report.is_high else "low")
            case messages.Heartbeat():
                self._has_heard_heartbeat = True

    def _tell_outputs(self, report: messages.StateReport | messages.MetricsReport) -> None:
        for name, output in self._outputs.items():
            with self._parts.jobs.contained(name):
                output.take(report)

    def _judge_model(self, monitor: str, event: EventPayload) -> None:
        manager = self._parts.managers[monitor]
        manager.take_event(event)
        if event["kind"] == "health" and event["cause"] in _MODEL_FAULTS:
            self._has_reverted |= manager.revert(_MODEL_FAULTS[event["cause"]], event["model"])

    def _keep_evidence(self, report: messages.EvidenceReport) -> None:
        def keep() -> None:
            files = report.evidence.files(report.with_sound)
            self._parts.archive.keep(report.monitor, report.evidence_id, files)

        if not self._parts.jobs.submit("archive", keep, _WAITING_EVIDENCE):
            log.warning("The evidence of event %s was not saved: too much waits for the disk", report.evidence_id)
