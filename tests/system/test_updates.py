"""Updates on a real `edgewarden run`, from its own shell."""

import io
import json
import os
import signal
import subprocess
import sys
from queue import SimpleQueue

import numpy as np
import pytest
import soundfile

from edge_app.config.device import load_config
from edge_app.ipc.messages import ModelUpdate
from edge_app.offline import dry_run
from edge_app.service.updates.model_manager import ModelManager
from firmware import keys
from firmware.bundle import MODEL, SELFTEST_SCORES, Bundle, read_bundle
from firmware.errors import FirmwareError
from tests.support.broker_rig import BrokerRig
from tests.support.events import warning_causes, with_failures
from tests.support.fake_board import realtime_pid
from tests.support.model_variants import false_alarming, release
from tests.support.processes import edgewarden, is_running, wait_for
from training.scalpel.simulator import RATE_HZ


@pytest.fixture
def rig(tmp_path, scalpel_model, cut):
    """It hears a minute of calm cutting."""
    soundfile.write(tmp_path / "calm.wav", np.resize(cut[: RATE_HZ * 3 // 2], 60 * RATE_HZ), RATE_HZ)
    made = BrokerRig(tmp_path, scalpel_model)
    made.configure("file:calm.wav")
    return made


@pytest.fixture
def new(rig, bundle):
    return release(bundle, rig.scalpel_model.key, rig.folder / "new.ewb", "new")


def outcomes(rig):
    return [(event["outcome"], event["model"] == "new") for event in rig.events() if event["kind"] == "update"]


def stored(rig):
    config = load_config(rig.config)
    return config.slots(config.monitor[0]).load()


def test_a_model_passes_its_probation_and_can_be_rolled_back(rig, new, refusal):
    rig.configure("file:calm.wav", probation_s=1)
    assert "no earlier model" in refusal("rollback", "--config", rig.config)
    with rig.device():
        edgewarden("flash", new, "--config", rig.config)
        wait_for(lambda: len(outcomes(rig)) == 2)
        assert stored(rig).slot == "active.ewb"
        assert "has model other" in refusal("rollback", "--config", rig.config, "--from", "other")
        assert "goes back to model 20" in edgewarden("rollback", "--config", rig.config)
        wait_for(lambda: len(outcomes(rig)) == 3)
    assert outcomes(rig) == [("switched", True), ("passed", True), ("restored", False)]
    assert {event["kind"] for event in with_failures(rig.events())} == {"update"}
    assert warning_causes(rig.events()) <= {"missed_deadlines"}


def test_a_crash_on_probation_brings_the_earlier_model_back_at_once(rig, new):
    with rig.device() as device:
        edgewarden("flash", new, "--config", rig.config)
        wait_for(lambda: outcomes(rig))
        os.kill(realtime_pid(device), signal.SIGSEGV)
        wait_for(lambda: len(outcomes(rig)) == 2)
        wait_for(lambda: rig.levels("GPIO27")[-2:] == [True, False])
        assert device.poll() is None
    assert (outcomes(rig)[1][0], stored(rig).slot) == ("reverted", "active.ewb")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_only_an_abrupt_end_counts_against_a_model(rig, new, ending):
    edgewarden("flash", new, "--config", rig.config)
    with rig.device() as device:
        wait_for(lambda: False in rig.levels("GPIO27"))
        child = realtime_pid(device)
        device.send_signal(ending)
    wait_for(lambda: not is_running(child))
    with rig.device():
        wait_for(lambda: False in rig.levels("GPIO27"))
    expected = ([("reverted", True)], "active.ewb") if ending == signal.SIGKILL else ([], "trial.ewb")
    assert (outcomes(rig), stored(rig).slot) == expected


def test_a_model_that_its_source_cannot_serve_is_given_up(rig, bundle):
    settings = bundle.manifest.front_end | {"rate_hz": 4 * RATE_HZ, "top_hz": 4 * bundle.manifest.front_end["top_hz"]}
    faster = release(bundle, rig.scalpel_model.key, rig.folder / "faster.ewb", "new", front_end=settings)
    edgewarden("flash", faster, "--config", rig.config)
    with rig.device():
        wait_for(lambda: outcomes(rig) and False in rig.levels("GPIO27"))
    assert outcomes(rig) == [("reverted", True)]


@pytest.mark.parametrize("way_out", ["rollback", "shelve"])
def test_a_model_whose_alarm_never_ends_can_be_replaced(rig, bundle, new, way_out):
    edgewarden(
        "flash",
        false_alarming(bundle, rig.scalpel_model.key, rig.folder / "wolf.ewb", "wolf"),
        "--config",
        rig.config,
    )
    with rig.broker(), rig.device():
        wait_for(lambda: rig.levels("GPIO17")[-1] and rig.messages("status"))
        if way_out == "rollback":
            edgewarden("rollback", "--config", rig.config)
        else:
            edgewarden("flash", new, "--config", rig.config)
            wait_for(lambda: rig.messages("update")[-1]["monitors"]["cut"]["stage"] == "waiting")
            rig.command(command="shelve", seconds=60)
        wait_for(lambda: with_failures(rig.events())[-1]["kind"] == "clear")
    update, clear = with_failures(rig.events())[-2:]
    assert update["kind"] == "update"
    assert clear["at_s"] - update["at_s"] > 0.9  # the alarm stands until the other model is sure


def test_a_damaged_slot_falls_back_and_says_so_until_it_is_flashed_again(rig, new):
    (active,) = rig.folder.rglob("active.ewb")
    active.rename(active.with_name("previous.ewb"))
    active.write_bytes(new.read_bytes()[:-99])
    with rig.device():
        wait_for(lambda: "damaged_model" in [event.get("cause") for event in rig.events()])
        assert "active.ewb: not a bundle, or damaged" in rig.events()[0]["message"]
        edgewarden("flash", new, "--config", rig.config)
        wait_for(lambda: len(outcomes(rig)) == 2 and not rig.levels("GPIO27")[-1])
    assert outcomes(rig) == [("fell_back", False), ("switched", True)]


def test_late_steps_end_a_probation(rig, new):
    edgewarden("flash", new, "--config", rig.config)
    config = load_config(rig.config)
    news = SimpleQueue()
    manager = ModelManager(config, config.monitor[0], news)
    manager.start()
    for period, late in enumerate((3, 25, 90), 1):
        assert manager.report()["stage"] == "probation"
        manager.take_metrics({"uptime_s": 5 * period, "decisions": 1000 * period, "missed_deadlines": late})
    *_, event, _, update = (news.get() for _ in range(news.qsize()))
    assert "missed their deadline" in event["message"]
    assert update == ModelUpdate("cut", stored(rig).bundle, "restored")
    assert manager.report()["reverted"]["model"] == "new"


def test_a_model_is_compared_at_the_newest_setting_and_tuning_clears_no_alarm_of_its_probation(rig, new):
    config = load_config(rig.config)
    manager = ModelManager(config, config.monitor[0], SimpleQueue())
    manager.start()
    for kind in ("alarm", "alarm", "tune", "alarm"):
        manager.take_event({"kind": kind})
    manager.change(lambda slots: slots.install(read_bundle(new)), "switched")
    manager.take_event({"kind": "update", "outcome": "switched", "model": "new"})
    for kind in ("alarm", "tune", "alarm"):
        manager.take_event({"kind": kind})
    manager.take_metrics({"uptime_s": 5, "decisions": 1000, "missed_deadlines": 0})
    assert [manager.report()[key]["alarms"] for key in ("before", "since")] == [1, 2]


def test_what_does_not_suit_leaves_the_running_model_alone(rig, bundle, new, refusal):
    scores = io.BytesIO()
    np.save(scores, np.load(io.BytesIO(bundle.members[SELFTEST_SCORES]))[::-1])
    key = keys.load_private(rig.scalpel_model.key)
    bad = rig.folder / "bad.ewb"
    with rig.device():
        for changed, cause in (
            ({SELFTEST_SCORES: scores.getvalue()}, "failed its self-test"),
            ({MODEL: b"?"}, "not load"),
        ):
            bad.write_bytes(Bundle.create("", bundle.manifest, {**bundle.members, **changed}).signed(key).pack())
            assert cause in refusal("flash", bad, "--config", rig.config)
        release(bundle, rig.scalpel_model.key, bad, "new", application="drill")
        assert "'drill' is not known" in refusal("flash", bad, "--config", rig.config)
    assert (with_failures(rig.events()), stored(rig).bundle.manifest) == ([], bundle.manifest)
    assert warning_causes(rig.events()) <= {"missed_deadlines"}


def test_a_simulated_model_needs_leave_to_use_a_live_sensor(rig, new, refusal):
    text = rig.config.read_text().replace("allow_simulated = true", "")
    rig.config.write_text(text)
    edgewarden("flash", new, "--config", rig.config)
    rig.config.write_text(text.replace("file:calm.wav", "alsa:mic"))
    for command in (("flash", new), ("run",)):
        assert "allow_simulated" in refusal(*command, "--config", rig.config)


@pytest.mark.parametrize(("trouble", "cause"), [("kill -SEGV $$", "signal 11"), ("exec sleep 9", "did not end")])
def test_a_self_test_may_crash_or_hang(bundle, tmp_path, monkeypatch, trouble, cause):
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{trouble}\n")
    python.chmod(0o755)
    monkeypatch.setattr(dry_run.sys, "executable", python)
    monkeypatch.setattr(dry_run, "TIMEOUT_S", 2)
    with pytest.raises(FirmwareError, match=cause):
        dry_run.run_dry(bundle, 1)


def test_a_model_over_the_budget_is_refused(bundle, monkeypatch):
    monkeypatch.setattr(dry_run, "STEP_BUDGET_S", 1e-6)
    with pytest.raises(FirmwareError, match="a step takes"):
        dry_run.run_dry(bundle, 1)


def test_doctor_names_each_problem_and_pulses_the_outputs(rig):
    def doctor(*more):
        command = [sys.executable, "-m", "edgewarden", "doctor", "--json", "--config", rig.config, *more]
        done = subprocess.run(command, env=rig.board.environment, capture_output=True, text=True)
        problems = {each["subject"]: each["text"] for each in json.loads(done.stdout) if each["level"] == "problem"}
        assert done.returncode == bool(problems)
        return problems

    with rig.broker():
        assert doctor("--pulse") == {}
    assert rig.levels("GPIO17") == [False, True, False]
    assert rig.levels("GPIO27") == [False, True, False, True]
    soundfile.write(rig.folder / "calm.wav", np.zeros(5 * RATE_HZ), RATE_HZ)
    rig.config.write_text(rig.config.read_text().replace('"rpi"', '"gpiod"'))
    problems = doctor()
    assert "not muted" in problems["cut"]
    assert "cannot be reached" in problems["broker"]
    assert "no line is named GPIO17" in problems["pins"]
    rig.config.write_text("devise = 1")
    assert "did you mean 'device'" in doctor()["config"]
