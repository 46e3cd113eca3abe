"""Learning on a live monitor, and what the service stores. The test carries the messages between the two."""

from collections import Counter

import numpy as np
import pytest

from edge_app.config.device import DeviceConfig
from edge_app.core.baseline.record import read_baseline
from edge_app.core.commands import MonitorCommand
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.ipc import commands, messages
from edge_app.realtime import learner, live_monitor
from edge_app.realtime.command_handlers import carry_out
from edge_app.service.baselines import Baselines
from edge_app.service.state_cache import StateCache
from edge_app.service.storage import stored_baselines
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.system.clock import timestamp
from firmware.errors import FirmwareError
from hw.errors import InputError
from tests.support.baselines import BLOCK_S, blocks_of
from tests.support.live_rig import ManualClock
from tests.support.schemas import checked
from tests.support.toy_machine import RATE_HZ, toned_pipeline


class Device:
    """One monitor and the service's baselines. Making another in the same folder is a restart."""

    def __init__(self, folder, clock, has_model=False):
        config = DeviceConfig(
            device="d", state_dir=folder, trusted_keys=[], monitor=[{"name": "m", "source": "alsa:m"}]
        )
        self.clock = clock
        self.events = []
        self.metrics = []
        self.lost_events = Counter()
        self._history = History(folder)
        self.service = Baselines(config, StateCache(), Archive(config), self._history, self._request, self._tell)
        model = toned_pipeline() if has_model else listener_for()
        self.monitor = Monitor(model, config.monitor[0], baseline=self.service.current["m"])
        self.live = live_monitor.LiveMonitor("d", config.monitor[0], self.monitor, self, lambda: None, dict)
        self.service.report_damage()
        self.wait(BLOCK_S)

    def send(self, report):
        match report:
            case messages.EventReport():
                self._keep(report.event)
            case messages.LearningReport():
                self.service.take_learning(report)
            case messages.StretchReport():
                self.service.take_stretch(report)
            case messages.MetricsReport():
                self.metrics.append(checked("metrics", report.metrics))

    def ask(self, name, **fields):
        command = commands.parse_command({"command": name, "by": "Kim", **fields})
        if isinstance(command, MonitorCommand):
            return carry_out(command, [self.live], self.clock.now_s)
        return self.service.carry_out(command)

    def play(self, *sounds):
        for block in blocks_of(np.concatenate(sounds), RATE_HZ, self.monitor.at_s):
            self.live.take([block], self.clock.now_s)
            self.wait(BLOCK_S)

    def wait(self, seconds):
        self.clock.now_s += seconds
        self.live.tick(self.clock.now_s, {})

    def said(self):
        """Since the last call."""
        events = self.events
        self.events = []
        return [event.get("cause") or event["kind"] for event in events]

    @property
    def report(self):
        return self.ask("baseline")["baselines"]["m"]

    def _request(self, request):
        if isinstance(request, messages.HealthFlag):
            self.live.health_flags[request.cause] = request.holds
        else:
            self.live.learner.use(request.baseline, None)

    def _tell(self, monitor, event):
        self._keep(event.stamp("d", monitor, "", timestamp()))

    def _keep(self, event):
        self.events.append(checked("event", event))
        self._history.add(event)


@pytest.fixture
def start(tmp_path, monkeypatch):
    clock = ManualClock()
    monkeypatch.setattr(live_monitor, "time", clock)
    monkeypatch.setattr(learner, "DEFAULT_S", 20.0)
    return lambda **options: Device(tmp_path, clock, **options)


@pytest.fixture
def learnt(start, machine):
    device = start()
    device.ask("learn", seconds=10.0)
    device.play(machine.work(13))
    device.said()
    return device


def test_a_monitor_without_a_model_learns_and_then_monitors_even_after_a_restart(start, machine, whine):
    device = start()
    device.play(machine.work(3))
    learning_id = device.ask("learn", seconds=10.0)["learning"]
    assert "learning already" in device.ask("learn")["error"]
    device.play(machine.work(5))
    assert (device.live.learner.left_s, device.monitor.outputs.fault) == (5, True)
    device.play(machine.work(6))
    assert device.said() == ["no_model", "learning", "learning", "learnt", "recovered"]
    outcome = device.report["last_learning"]
    assert (outcome["id"], outcome["ok"]) == (learning_id, True)
    assert "too little" in outcome["message"]
    device = start()
    device.play(machine.work(3), whine(5))
    assert device.said() == ["alarm"]


@pytest.mark.parametrize(
    ("happen", "cause"),
    [
        (lambda device, machine: device.play(100 * machine.work(12)), "clipped"),
        (lambda device, machine: (device.play(machine.work(1)), device.wait(20)), "too little"),
        (lambda device, machine: device.ask("cancel_learning"), "cancelled by Kim"),
        (lambda device, machine: (device.play(machine.work(8)), device.live.stop()), "stopped"),
    ],
)
def test_a_learning_that_fails_says_why_and_keeps_the_earlier_baseline(learnt, start, machine, happen, cause):
    version = learnt.report["version"]
    learnt.ask("learn", seconds=10.0)
    happen(learnt, machine)
    outcome = learnt.report["last_learning"]
    assert not outcome["ok"]
    assert cause in outcome["message"]
    assert learnt.monitor.baseline_watch.baseline.version == start().report["version"] == version


def test_a_baseline_that_cannot_be_stored_changes_nothing(learnt, whine, monkeypatch):
    def refuse(path, content):
        raise FirmwareError(f"{path}: cannot be written")

    version = learnt.report["version"]
    monkeypatch.setattr(stored_baselines, "write_file", refuse)
    learnt.ask("learn", seconds=5.0)
    learnt.play(whine(7))
    assert "cannot be stored" in learnt.report["last_learning"]["message"]
    assert (learnt.report["version"], learnt.monitor.alarm_label) == (version, "unusual")


def test_a_model_learns_one_provisional_baseline_from_normal_work_alone_and_it_alarms_once_confirmed(
    start, machine, whine
):
    device = start(has_model=True)
    device.play(machine.work(12), machine.leak(15), machine.soot(15), machine.work(5))
    assert device.said() == ["alarm", "clear"]
    device.play(machine.work(10))
    assert (device.said(), device.report["status"], device.report["states"]) == (["provisional"], "provisional", 1)
    version = device.report["version"]
    device.play(whine(30))
    assert (device.said(), device.report["version"]) == ([], version)
    assert device.metrics[-1]["distance"] > 2
    device.ask("confirm_baseline")
    device.play(whine(4))
    assert device.said() == ["confirmed", "alarm"]


def test_the_metrics_show_a_fault_rise_before_any_alarm(start, machine):
    device = start(has_model=True)
    device.play(machine.work(32))
    calm = device.metrics[-1]
    device.play(machine.soot(12, doubt=0.3))
    risen = device.metrics[-1]
    assert device.said() == ["provisional"]
    assert calm["fault_score"] == 0 < 0.1 < risen["fault_score"]
    assert calm["distance"] < 0.7 < 2 < risen["distance"]
    assert calm["heard_db"] < 1 < 3 < risen["heard_db"]


def test_this_is_normal_works_at_once_and_after_a_restart_and_can_be_undone(learnt, start, machine, whine, tmp_path):
    learnt.play(whine(6))
    alarm_id = learnt.events[0]["id"]
    learnt.play(machine.work(5))
    device = start()
    assert device.ask("normal")["event"] == alarm_id
    device.play(whine(10))
    assert device.said() == ["added"]
    assert [addition["by"] for addition in device.report["additions"]] == ["Kim"]
    device.ask("undo_normal", event=alarm_id)
    device.play(whine(4))
    device.ask("normal")
    device.play(whine(3))
    assert device.said() == ["undone", "alarm", "added", "clear"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size > 20_000]


def test_what_the_model_takes_for_a_fault_is_learnt_only_on_purpose(start, machine):
    device = start(has_model=True)
    for despite_model in (False, True):
        device.ask("learn", seconds=5.0, despite_model=despite_model)
        device.play(machine.leak(8))
        assert device.report["last_learning"]["ok"] == despite_model


def test_a_named_fault_cannot_be_called_normal(start, machine):
    device = start(has_model=True)
    device.play(machine.work(25), machine.leak(6))
    with pytest.raises(InputError, match="the model raised that alarm"):
        device.ask("normal", event=device.events[-1]["id"])


def test_an_exported_baseline_is_restored(learnt, whine, tmp_path):
    path = tmp_path / "evidence/m" / f"{learnt.ask('export_baseline')['evidence']}.baseline"
    learnt.ask("learn", seconds=5.0)
    learnt.play(whine(8))
    assert learnt.report["version"] != read_baseline(path).version
    learnt.service.restore("m", path.read_bytes(), path.name, "Kim")
    assert learnt.monitor.baseline_watch.baseline.version == read_baseline(path).version


def test_one_damaged_copy_is_mended_and_two_are_ill_health_until_a_person_acts(learnt, start, machine, tmp_path):
    version = learnt.report["version"]
    current, spare = sorted((tmp_path / "baselines/m").glob("*.baseline"))
    current.write_bytes(b"")
    device = start(has_model=True)
    assert (device.said(), device.report["version"]) == (["damaged"], version)
    assert current.read_bytes() == spare.read_bytes()
    for path in (current, spare):
        path.write_bytes(path.read_bytes()[:-9])
    device = start(has_model=True)
    device.play(machine.work(30))
    assert device.said() == ["damaged", "damaged_baseline"]
    device.ask("learn", seconds=5.0)
    device.play(machine.work(6))
    assert device.said() == ["learning", "learnt", "recovered"]
