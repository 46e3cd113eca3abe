"""The service's loop, a turn at a time, with the test in the place of the real-time process."""

import multiprocessing
import threading
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue

import numpy as np
import pytest

from edge_app.config.device import DeviceConfig
from edge_app.core.alarm_memory import Memory
from edge_app.core.applications import plugins
from edge_app.core.events import Event
from edge_app.ipc import commands, control_requests, control_socket, messages
from edge_app.recording import block_json
from edge_app.service import configured_outputs, loop, state_cache
from edge_app.service.outputs.interface import OutputStatus
from edge_app.service.storage import outbox_file
from edge_app.service.storage.outbox import DISK_WAIT_S, Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from edge_app.service.updates.model_manager import ModelManager
from edge_app.system.clock import expiring_timestamp, timestamp
from firmware import keys
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import InputError
from hw.source import SoundBlock
from tests.support.live_rig import ManualClock
from tests.support.scripted import ScriptedEvidence, ScriptedPlugin, scripted_pipeline
from tests.support.tiny_bundle import UNSIGNED

PATIENCE_S = 30  # for another thread on a busy host. No test that passes waits for it
ALARM_ID = "a" * 32
STANDING = Memory(standing=["leak"], unacknowledged=["leak"], alarm_ids=[ALARM_ID], unacknowledged_ids=[ALARM_ID])


class PatientOutbox(Outbox):
    """A busy host must not pass for a slow disk, which the service does not wait for."""

    def save(self, patience_s=DISK_WAIT_S):
        super().save(PATIENCE_S if patience_s else 0)


class RecordingOutput:
    """Notes what it is told, and raises from the method that `fails_in` names."""

    def __init__(self):
        self.parts = None
        self.reports = []
        self.calls = []
        self.fails_in = None
        self.status = OutputStatus()

    def start(self, parts):
        self._called("start")
        self.parts = parts
        return self

    def take(self, report):
        self._called("take")
        self.reports.append(report)

    def tend(self, now_s):
        self._called("tend")
        return self.status

    def close(self):
        self._called("close")

    def _called(self, method):
        self.calls.append(method)
        if method == self.fails_in:
            raise ZeroDivisionError


class ServiceRig:
    """A service with two outputs, the second of them durable. `far_end` is the real-time process's end of the pipe."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.private_key, self._public_key = keys.generate(folder / "site")
        self.config = self.config_with("roof", "rear")
        self.config.state_dir.mkdir()
        self.first = RecordingOutput()
        self.second = RecordingOutput()
        self.shown = []
        self.on_show = lambda event: None
        self.service = None
        monkeypatch.setattr(configured_outputs, "STARTERS", {"First": self.first.start, "Second": self.second.start})
        monkeypatch.setattr(configured_outputs, "cursor_names", lambda config: ["second"])
        monkeypatch.setitem(plugins(), "scripted", ScriptedPlugin())
        monkeypatch.setattr(loop, "_POLL_S", 0)
        monkeypatch.setattr(loop, "STOP_WITHIN_S", PATIENCE_S)
        monkeypatch.setattr(loop, "_UPKEEP_PERIOD_S", 0)
        monkeypatch.setattr(outbox_file, "_RESERVE", "")

    def config_with(self, *names):
        monitors = [{"name": name, "source": "file:shift.wav"} for name in names]
        state_dir = self.folder / "state"
        return DeviceConfig(device="mill", state_dir=state_dir, trusted_keys=[self._public_key], monitor=monitors)

    def install(self, *versions):
        """On the monitor `roof`. A second one is on probation."""
        for version in versions:
            manifest = scripted_pipeline(version).manifest
            bundle = Bundle.create(version, manifest, UNSIGNED.members).signed(keys.load_private(self.private_key))
            self.slots.install(bundle)

    def start(self):
        near_end, self.far_end = multiprocessing.Pipe()
        news = SimpleQueue()
        managers = {monitor.name: ModelManager(self.config, monitor, news) for monitor in self.config.monitor}
        for manager in managers.values():
            manager.start()
        outbox = PatientOutbox(self.config.state_dir / loop.OUTBOX, 100)
        self.service = loop.Service(self.config, near_end, managers, news, outbox, self._show)
        return self

    def close(self):
        if self.service:
            self.service.close()
            self.far_end.close()
        self.service = None

    @property
    def parts(self):
        return self.second.parts

    @property
    def slots(self):
        return self.config.slots(self.config.monitor[0])

    def report(self, *reports):
        """All in one turn."""
        for report in reports:
            self.far_end.send(report)
        self.service.turn()

    def finish_jobs(self, lane):
        self.parts.jobs.wait_for(lane, PATIENCE_S)
        self.service.turn()

    def next_request(self, kind, is_wanted=lambda request: True):
        """The next of this kind that reaches the real-time process."""
        while self.far_end.poll(PATIENCE_S):
            request = self.far_end.recv()
            if isinstance(request, kind) and is_wanted(request):
                return request
        pytest.fail(f"no {kind.__name__} came")

    def _show(self, event):
        self.shown.append(event)
        self.on_show(event)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    with closing(ServiceRig(tmp_path, monkeypatch)) as made:
        yield made


def event_report(kind="alarm", memory=STANDING, model="1", **fields):
    event = Event(kind, 1.0, "Look at it.", "leak", alarm_id=ALARM_ID, **fields)
    return messages.EventReport("roof", event.stamp("mill", "roof", model, timestamp()), memory)


def state_report(monitor="roof", alarm="normal"):
    state = {
        "label": "leak" if alarm == "active" else "work",
        "confidence": 0.9,
        "alarm": alarm,
        "alarm_state": "unacknowledged" if alarm == "active" else "normal",
        "health": "ok",
        "cause": None,
        "model": "1",
    }
    return messages.StateReport(monitor, state | expiring_timestamp(messages.STATE_VALID_S))


@pytest.fixture
def clock(monkeypatch):
    """The clock by which the service judges the age of what it has heard."""
    manual = ManualClock()
    manual.now_s = time.monotonic()
    monkeypatch.setattr(state_cache, "time", manual)
    return manual


# Events


def test_an_event_and_its_alarm_state_are_on_the_disk_before_it_is_shown(rig):
    found = []

    def look_at_disk(event):
        outbox = loop.open_outbox(rig.config)
        found.append((len(outbox), StoredAlarms(outbox).recall("roof").memory))

    rig.on_show = look_at_disk
    rig.start().report(event_report())
    assert found == [(1, STANDING)]


def test_events_keep_their_order_when_shown_in_the_history_and_for_a_durable_output(rig):
    reports = [event_report(kind) for kind in ("alarm", "ack", "clear", "alarm")]
    rig.start().report(*reports)
    events = [report.event for report in reports]
    assert rig.shown == rig.parts.history.events() == events
    waiting = rig.parts.cursors["second"].oldest(10, lambda stored: True)
    assert [event["id"] in stored.payload for event, stored in zip(events, waiting, strict=True)] == [True] * 4
    assert rig.parts.state_cache.alarm_counts == {"roof": 2}


def test_an_alarm_state_that_came_without_an_event_outlasts_a_restart(rig):
    rig.start().report(messages.MemoryReport("roof", STANDING, "1"))
    rig.close()
    assert StoredAlarms(loop.open_outbox(rig.config)).recall("roof") == (STANDING, "1")


def test_the_alarm_of_a_monitor_that_has_left_the_config_is_ended_once(rig):
    rig.start().report(event_report())
    rig.config = rig.config_with("rear")
    for _ in range(2):
        rig.close()
        rig.start().report()
    assert [(event["kind"], event.get("cause")) for event in rig.shown] == [
        ("alarm", None),
        ("clear", "removed"),
        ("reset", "removed"),
    ]


def test_a_listener_that_fails_costs_no_later_event(rig):
    rig.on_show = lambda event: 1 / 0
    rig.start().report(event_report("alarm"), event_report("clear"))
    assert [event["kind"] for event in rig.shown] == ["alarm", "clear"]


def test_a_report_that_cannot_be_handled_costs_no_later_one(rig):
    rig.start().report(state_report("no such monitor"), event_report())
    assert [event["kind"] for event in rig.shown] == ["alarm"]
    assert rig.next_request(messages.HealthFlag) == messages.HealthFlag("roof", "service_fault", True)


@pytest.mark.parametrize(("with_sound", "suffixes"), [(False, {".json"}), (True, {".json", ".wav"})])
def test_evidence_is_saved_under_its_id(rig, with_sound, suffixes):
    rig.start().report(messages.EvidenceReport("roof", ALARM_ID, ScriptedEvidence(1, 2), with_sound))
    rig.finish_jobs("archive")
    assert set(rig.parts.archive.evidence_of(ALARM_ID)) == {ALARM_ID + suffix for suffix in suffixes}


# Commands


def test_a_reply_comes_after_the_events_of_its_command(rig):
    rig.start()
    shown_at_reply = []
    reply = rig.parts.router.submit(commands.Acknowledge(id="7"))
    reply.add_done_callback(lambda _: shown_at_reply.extend(rig.shown))
    command = rig.next_request(commands.Acknowledge)
    ack = event_report("ack")
    rig.report(ack, messages.ReplyReport(commands.acceptance(command.id, {"monitors": ["roof"]})))
    assert reply.result(0) == {"id": "7", "ok": True, "monitors": ["roof"]}
    assert shown_at_reply == [ack.event]


def test_a_mark_is_in_the_history_by_its_reply_and_is_then_shown(rig):
    rig.install("1")
    alarm = event_report()
    rig.start().report(alarm)
    kinds_at_reply = []
    reply = rig.parts.router.submit(commands.MarkAlarm(verdict="right"))
    reply.add_done_callback(lambda _: kinds_at_reply.extend(event["kind"] for event in rig.parts.history.events()))
    rig.finish_jobs("archive")
    assert reply.result(0)["event"] == alarm.event["id"]
    assert kinds_at_reply == [event["kind"] for event in rig.shown] == ["alarm", "mark"]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (commands.StartRecording(label="work", seconds=5), "allow_recording"),
        (commands.ListMarks(monitor="front"), "has no monitor 'front'"),
        (commands.ListFiles(evidence=ALARM_ID), "only over MQTT"),
    ],
)
def test_the_service_refuses_its_own_commands_with_a_cause(rig, command, error):
    reply = rig.start().parts.router.submit(command)
    rig.finish_jobs("archive")
    assert error in reply.result(0)["error"]


# Outputs


@pytest.mark.parametrize("method", ["start", "take", "tend"])
def test_an_output_that_fails_harms_no_other_and_shows_in_every_monitors_health(rig, caplog, method):
    rig.first.fails_in = method
    state = state_report()
    rig.start().report(state, event_report())
    rig.report(state)
    assert rig.second.reports == [state, state]
    assert rig.second.calls.count("tend") == 2
    assert len(rig.shown) == 1
    flags = [rig.next_request(messages.HealthFlag) for _ in range(2)]
    assert flags == [messages.HealthFlag(name, "service_fault", True) for name in ("roof", "rear")]
    assert sum("First" in record.message for record in caplog.records) == 1


def test_an_output_that_fails_to_close_leaves_the_others_to_close(rig):
    rig.first.fails_in = "close"
    rig.start().close()
    assert rig.second.calls[-1] == "close"


def test_events_wait_for_a_durable_output_that_cannot_start(rig):
    rig.second.fails_in = "start"
    rig.start().report(event_report())
    rig.close()
    rig.second.fails_in = None
    assert len(rig.start().parts.cursors["second"]) == 1


def test_the_monitors_are_told_when_an_outputs_own_trouble_begins_and_ends(rig):
    rig.start()
    for holds in (True, False):
        rig.first.status = OutputStatus(health_flags={"name_clash": holds})
        for _ in range(3):
            rig.report()
        flags = [rig.next_request(messages.HealthFlag) for _ in range(2)]
        assert flags == [messages.HealthFlag(name, "name_clash", holds) for name in ("roof", "rear")]


# States


def test_a_state_is_believed_only_while_it_is_fresh(rig, clock):
    believed = rig.start().parts.state_cache.believed_state
    assert believed("roof") == {"label": "unknown", "alarm": "unknown", "health": "check", "cause": "starting"}
    alarmed = state_report("roof", "active")
    rig.report(alarmed, state_report("rear"))
    clock.now_s = alarmed.state["uptime_s"] + 1.5
    assert believed("roof") == alarmed.state
    clock.now_s += 1.5
    assert [believed("roof")[key] for key in ("alarm", "health", "cause")] == ["active", "failure", "stalled"]
    assert [believed("rear")[key] for key in ("alarm", "health", "cause")] == ["unknown", "failure", "stalled"]


def test_when_the_real_time_process_ends_the_last_word_is_stopped(rig):
    rig.start().far_end.send(state_report("roof", "active"))
    rig.far_end.close()
    rig.service.relay(threading.Event())
    running, stopped = (report.state for report in rig.second.reports)
    assert running["alarm"] == "active"
    assert [stopped[key] for key in ("alarm", "health", "cause")] == ["unknown", "failure", "stopped"]
    assert stopped["alarm_state"] == "unacknowledged"


def test_the_last_events_of_a_process_that_has_ended_are_not_lost(rig):
    last = event_report()
    rig.start().far_end.send(last)
    rig.far_end.close()
    rig.service.relay(threading.Event())
    rig.close()
    assert rig.shown == [last.event]
    assert len(loop.open_outbox(rig.config)) == 1


@pytest.mark.parametrize(("has_started", "expected_count"), [(True, 1), (False, 0)])
def test_the_service_sets_the_fault_pin_once_for_a_process_that_freezes(rig, clock, has_started, expected_count):
    rig.start().report(*[messages.Heartbeat()] * has_started)
    clock.now_s = time.monotonic() + messages.STATE_VALID_S + 1
    turns = []

    def end_after_three_turns(now_s):
        turns.append(now_s)
        if len(turns) == 3:
            rig.far_end.close()
        return OutputStatus()

    rig.first.tend = end_after_three_turns
    pin_settings = []
    rig.service.relay(threading.Event(), lambda: pin_settings.append("fault"))
    assert len(pin_settings) == expected_count


def test_a_stop_is_passed_on_and_reports_are_taken_until_the_process_has_ended(rig):
    rig.start()
    last = event_report("reset")

    def end_when_asked(now_s):
        rig.next_request(messages.Stop)
        rig.far_end.send(last)
        rig.far_end.close()
        return OutputStatus()

    rig.first.tend = end_when_asked
    stopping = threading.Event()
    stopping.set()
    rig.service.relay(stopping)
    rig.close()
    assert rig.shown == [last.event]


# Models on probation


@pytest.mark.parametrize(
    "report",
    [
        pytest.param(messages.UnfitModel("roof", "2", "needs two channels"), id="unfit"),
        pytest.param(event_report("health", model="2", status="failure", cause="crashed"), id="crashed"),
    ],
)
def test_a_model_that_fails_on_probation_is_withdrawn(rig, report):
    rig.install("1", "2")
    rig.start().report(report)
    rig.finish_jobs("models")
    update = rig.next_request(messages.ModelUpdate)
    assert (update.bundle.manifest.model_version, update.outcome) == ("1", "restored")
    assert rig.shown[-1]["outcome"] == "reverted"


def test_a_lost_sensor_is_not_held_against_a_model_on_probation(rig):
    rig.install("1", "2")
    rig.start().report(event_report("health", model="2", status="failure", cause="device_lost"))
    rig.finish_jobs("models")
    assert rig.slots.load().bundle.manifest.model_version == "2"


def test_a_fatal_error_while_a_model_is_on_probation_asks_for_a_restart_without_it(rig):
    rig.install("1", "2")
    rig.start().report(messages.Heartbeat(), messages.FatalError(InputError("the card has gone")))
    assert rig.service.wants_restart
    assert rig.slots.load().bundle.manifest.model_version == "1"


def test_a_fatal_error_before_the_first_heartbeat_is_the_sites_and_is_raised(rig):
    rig.install("1", "2")
    with pytest.raises(InputError, match="no such pin"):
        rig.start().report(messages.FatalError(InputError("no such pin")))
    assert rig.slots.load().bundle.manifest.model_version == "2"


# The control socket


@pytest.fixture
def ask(rig):
    """Asks the rig's service through its control socket."""
    with ExitStack() as stack:
        listener = stack.enter_context(control_socket.listen(rig.config.state_dir))

        def handle(request, data):
            return rig.service.answer(request, data)

        threading.Thread(target=control_socket.serve, args=(listener, handle), daemon=True).start()
        yield lambda request, data=b"": control_socket.ask(rig.config.state_dir, request, data)


def test_status_gives_the_last_states_and_whether_they_have_stopped_coming(rig, ask, clock):
    state = state_report()
    rig.start().report(state)
    assert ask(control_requests.Status()) == {"states": {"roof": state.state}, "is_stalled": False}
    clock.now_s = time.monotonic() + messages.STATE_VALID_S + 1
    assert ask(control_requests.Status())["is_stalled"]


def test_listen_has_the_input_sent_and_gives_each_block_of_its_monitor_once(rig, ask):
    listen = control_requests.Listen(id="take", monitor="roof")
    rig.start()
    assert ask(listen) == {"blocks": []}
    rig.report()
    assert rig.next_request(messages.StreamRequest) == messages.StreamRequest("roof", input=True)
    block = SoundBlock(np.float32([[0.25], [-0.5]]), 8000, 1.0)
    rig.report(messages.BlocksReport("roof", [block]), messages.BlocksReport("rear", [block]))
    (sent,) = ask(listen)["blocks"]
    assert block_json.from_json(sent).samples.tolist() == [[0.25], [-0.5]]
    assert ask(listen) == {"blocks": []}


def test_rollback_hands_the_earlier_model_to_the_real_time_process(rig, ask):
    rig.install("1", "2")
    rig.start()
    assert ask(control_requests.RollBack(monitors=["roof"], model=None)) == {"roof": "1"}
    rig.report()
    assert rig.next_request(messages.ModelUpdate).bundle.manifest.model_version == "1"


@pytest.mark.parametrize(
    ("request_", "data", "error"),
    [
        (control_requests.RollBack(monitors=["roof"], model=None), b"", "no earlier model"),
        (control_requests.RollBack(monitors=["front"], model=None), b"", "has no monitor 'front'"),
        (control_requests.Flash(monitors=["roof"], name="m.ewb", repurpose=False), UNSIGNED.pack(), "sign"),
        (control_requests.Flash(monitors=["roof"], name="m.ewb", repurpose=False), b"noise", r"^m\.ewb: "),
    ],
    ids=["nothing earlier", "unknown monitor", "unsigned", "no bundle"],
)
def test_a_request_that_is_refused_tells_why_and_changes_no_model(rig, ask, request_, data, error):
    rig.install("1")
    rig.start()
    with pytest.raises(FirmwareError, match=error):
        ask(request_, data)
    assert rig.slots.load().bundle.manifest.model_version == "1"
