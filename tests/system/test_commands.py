"""The workstation's commands and `replay`, as a user runs them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from edge_app.core.inference import Int8Model
from edge_app.core.monitor import Monitor
from edge_app.offline.selftest import make_vectors, read_vectors, self_test
from firmware.bundle import MODEL, SELFTEST_INPUTS, SELFTEST_SCORES, read_bundle
from firmware.errors import FirmwareError
from hw.source import SoundBlock
from tests.support.processes import edgewarden
from training.report import write_report
from training.run import REFIT_WEIGHTS, WEIGHTS, Run
from training.scalpel.recipe import ScalpelRecipe
from training.scalpel.simulator import RATE_HZ
from training.sound.synthesis import shaped_noise


def replay(scalpel_model, path, sound, rate_hz=RATE_HZ):
    soundfile.write(path, sound, rate_hz)
    return [json.loads(line) for line in edgewarden("replay", scalpel_model.model, path, "--json").splitlines()]


def test_the_bundle_is_int8_signed_and_known_as_simulated(scalpel_model, bundle):
    assert Int8Model(bundle.members[MODEL], "model").float_tensors() == []
    shown = json.loads(edgewarden("inspect", scalpel_model.model, "--json"))
    assert (shown["data"], shown["signed"], shown["normal"], shown["hop_ms"]) == (
        "simulated",
        True,
        ["idle", "stable", "no_machine"],
        5,
    )
    assert set(shown["figures"]["faults"]) == {"too_fast", "too_slow"}
    assert "a day (95 % bound)" in edgewarden("inspect", scalpel_model.model)


def test_evaluate_scores_quarter_windows_inside_spans(scalpel_model):
    figures = json.loads(edgewarden("evaluate", scalpel_model.model, scalpel_model.data, "--json"))
    # Per recording, a span of s seconds holds (s - 0.2) / 0.05 + 1 windows.
    assert np.sum(figures["confusion"], axis=1).tolist() == [3 * 7, 3 * 2 * 13, 3 * 11, 3 * 11, 0]
    assert figures["hours"] == pytest.approx(3 * 2.1 / 3600, abs=1e-6)
    assert min(figures["accuracy"], figures["macro_f1"]) > 0.95
    assert (figures["missed"], figures["false_alarms"], figures["reaction_ms"]["count"]) == (0, 0, 6)


@pytest.mark.parametrize("rate_hz", [RATE_HZ, 44_100, 96_000])
def test_replay_raises_and_clears_at_any_rate(scalpel_model, bundle, cut, tmp_path, rate_hz):
    stereo = np.stack([0 * cut, cut], axis=1)
    alarm, clear = replay(scalpel_model, tmp_path / "cut.flac", soxr.resample(stereo, RATE_HZ, rate_hz), rate_hz)
    assert (alarm["kind"], alarm["label"], clear["kind"]) == ("alarm", "too_fast", "clear")
    assert 1.5 < alarm["at_s"] < 1.7 < 2 < clear["at_s"] < 3
    assert {"id", "time", "device", "monitor", "message", "confidence"} < set(alarm)
    assert alarm["model"] == bundle.manifest.model_version


def test_a_dead_microphone_is_a_failure_and_clears_no_alarm(scalpel_model, cut, tmp_path):
    sound = np.concatenate([cut[: 2 * RATE_HZ], np.zeros(2 * RATE_HZ), cut[: RATE_HZ * 3 // 2]])
    events = replay(scalpel_model, tmp_path / "cut.wav", sound)
    assert [(event["kind"], event.get("cause")) for event in events] == [
        ("alarm", None),
        ("health", "silence"),
        ("health", "recovered"),
        ("clear", None),
    ]
    assert events[3]["at_s"] > 4


def test_a_deaf_monitor_says_unknown(bundle, cut):
    monitor = Monitor(bundle)
    assert monitor.state()["alarm"] == "unknown"
    list(monitor.feed([SoundBlock(cut[:RATE_HZ, None], RATE_HZ, 0)]))
    assert (monitor.state()["label"], monitor.state()["alarm"]) == ("stable", "normal")
    list(monitor.feed([SoundBlock(np.zeros((2 * RATE_HZ, 1), np.float32), RATE_HZ, 1)]))
    assert monitor.state() == {
        "label": "unknown",
        "confidence": None,
        "alarm": "unknown",
        "alarm_state": "normal",
        "alarm_id": None,
        "acknowledged_by": None,
        "acknowledged_at": None,
        "at_rest": False,
        "suppressed": False,
        "standby": False,
        "health": "failure",
        "cause": "silence",
        "baseline": "none",
        "location": None,
        "sensitivity": 5,
        "confirm_ms": None,
    }


def test_a_monitor_that_is_behind_takes_all_sound_and_decides_once(bundle, cut):
    blocks = [SoundBlock(cut[start : start + 256, None], RATE_HZ, start / RATE_HZ) for start in range(0, 25_600, 256)]
    *_, newest = Monitor(bundle).feed(blocks)
    (only,) = Monitor(bundle).feed(blocks, newest_only=True)
    assert (only.at_s, only.scores_q15.tolist()) == (newest.at_s, newest.scores_q15.tolist())


def test_the_self_test_notices_other_scores(bundle):
    self_test(bundle)
    inputs, scores = (read_vectors(bundle, member) for member in (SELFTEST_INPUTS, SELFTEST_SCORES))
    with pytest.raises(FirmwareError, match="failed its self-test"):
        self_test(replace(bundle, members={**bundle.members, **make_vectors(inputs, scores[::-1])}))


def test_sign_replaces_only_the_signature(scalpel_model, bundle, tmp_path):
    shutil.copy(scalpel_model.model, tmp_path / "model.ewb")
    edgewarden("keygen", "--out", tmp_path / "other")
    edgewarden("sign", tmp_path / "model.ewb", "--key", tmp_path / "other.key")
    signed = read_bundle(tmp_path / "model.ewb")
    assert (signed.manifest_bytes, signed.members) == (bundle.manifest_bytes, bundle.members)
    assert signed.signature not in (None, bundle.signature)


def test_the_report_is_whole_and_labels_stay_text(scalpel_model, tmp_path):
    page = (scalpel_model.run / "report.html").read_text()
    for heading in ("Band energies", "Spectra", "Learning curves", "Confusion matrix", "Per class", "t-SNE"):
        assert f"<h2>{heading}</h2>" in page
    assert "trained on simulated data" in page
    info = Run.open(scalpel_model.run).info
    write_report(Run(tmp_path, info.model_copy(update={"labels": ["<script>", *info.labels[1:]]})), [], [])
    assert "<script>" not in (tmp_path / "report.html").read_text()


def test_training_from_a_run_with_other_labels_and_own_noise(scalpel_model, cut, tmp_path):
    for label, sound in (("calm", cut[: RATE_HZ * 3 // 2]), (r"$\x$", np.tile(cut[RATE_HZ * 3 // 2 : 2 * RATE_HZ], 3))):
        (tmp_path / "data" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "data" / label / "a.flac", soxr.resample(sound, RATE_HZ, 48_000), 48_000)
    soundfile.write(tmp_path / "click.wav", np.random.default_rng(0).normal(0, 0.1, 500), 8000)
    options = [
        "--normal",
        "calm",
        "--init",
        scalpel_model.run,
        "--noise",
        tmp_path / "click.wav",
        "--set",
        "epochs=1",
        "--set",
        "epoch_size=256",
    ]
    edgewarden("train", "scalpel", tmp_path / "data", "--out", tmp_path / "run", *options)
    info = Run.open(tmp_path / "run").info
    assert (info.data, info.labels, info.front_end) == (
        "real",
        [r"$\x$", "calm", "no_machine"],
        Run.open(scalpel_model.run).info.front_end,
    )
    assert "split by time" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda data: (data / "cut0.wav").write_bytes(b""), [], "cut0.wav: the file is empty"),
        (lambda data: os.truncate(data / "cut1.wav", 9000), [], "cut1.wav: truncated"),
        (lambda data: (data / "cut1.txt").write_text("0\t99\tstable"), [], "cut1.txt, line 1: the span reaches 99 s"),
        (lambda data: [track.unlink() for track in data.glob("*.txt")], [], "has no labels"),
        (lambda data: [track.write_text("0\t1\tnoisy") for track in data.glob("*.txt")], [], "say with --normal"),
        (lambda data: (data / "cut1.txt").write_text("0\t0.3\trare"), [], "too little sound of 'rare'"),
        (lambda data: soundfile.write(data / "cut2.wav", np.zeros(4 * RATE_HZ), RATE_HZ), [], "cut2.wav: silent"),
        (shutil.rmtree, [], "no such file or folder"),
        (None, ["--set", "epoch=3"], "did you mean 'epochs'?"),
        (None, ["--set", "epochs=0"], "epochs: Input should be greater"),
        (None, ["--set", "top_hz=40000"], "below half the rate"),
        (None, ["--init", "nowhere"], "nowhere: has no run.json"),
    ],
)
def test_bad_training_input_gets_one_line_and_no_output(scalpel_model, tmp_path, refusal, spoil, options, cause):
    data = shutil.copytree(scalpel_model.data / "test", tmp_path / "data")
    if spoil:
        spoil(data)
    assert cause in refusal("train", "scalpel", data, "--out", tmp_path / "run", *options)
    assert {path.name for path in tmp_path.iterdir()} <= {"data"}


def test_bad_input_to_the_other_commands_gets_one_line(scalpel_model, cut, tmp_path, refusal):
    soundfile.write(tmp_path / "phone.wav", cut, 16_000)
    soundfile.write(tmp_path / "blip.wav", cut[:4], 48_000)
    soundfile.write(tmp_path / "odd.wav", cut, RATE_HZ)
    (tmp_path / "odd.txt").write_text("0\t1\tsqueal")
    assert "phone.wav: a rate of 16000 Hz is too low" in refusal("replay", scalpel_model.model, tmp_path / "phone.wav")
    assert "blip.wav: too short" in refusal("replay", scalpel_model.model, tmp_path / "blip.wav")
    assert "blip.wav: not a bundle" in refusal("bench", tmp_path / "blip.wav")
    assert "odd.wav: the model has no label 'squeal'" in refusal("evaluate", scalpel_model.model, tmp_path / "odd.wav")
    assert "none.toml: No such file" in refusal("run", "--config", tmp_path / "none.toml")
    assert "Missing option '--out'" in refusal("keygen")
    options = ("--out", tmp_path / "out", "--init", scalpel_model.run, "--set", "steps=5")
    assert "leave out --set steps" in refusal("train", "scalpel", scalpel_model.data, *options)
    assert "choose from boiler, conveyor" in refusal("simulate", "lathe", "--out", tmp_path / "out")


def test_device_commands_need_nothing_from_the_train_extra(scalpel_model, tmp_path):
    for name in ("tensorflow", "keras", "sklearn", "scipy", "matplotlib", "soxr", "amqtt", "jinja2", "platformdirs"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    bare = os.environ | {"PYTHONPATH": str(tmp_path)}
    step_ms = json.loads(edgewarden("bench", scalpel_model.model, "--steps", "50", "--json", env=bare))["step_ms"]
    assert 0 < step_ms["p50"] <= step_ms["p99"] <= step_ms["max"]
    assert "ALARM" in edgewarden("replay", scalpel_model.model, scalpel_model.data / "test" / "cut0.wav", env=bare)
    command = [sys.executable, "-m", "edgewarden", "quantize", scalpel_model.run, "--out", tmp_path / "model.ewb"]
    assert "with its `train` extra" in subprocess.run(command, env=bare, capture_output=True, text=True).stderr


def test_the_wheel_holds_every_source_file(tmp_path):
    root = Path(__file__).parents[2]
    packages = ("edgewarden", "quantize", "training", "edge_app", "firmware", "hw")
    copy = shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, copy],
        check=True,
    )
    sources = {
        str(path.relative_to(root))
        for name in packages
        for path in (root / name).rglob("*")
        if path.suffix in (".py", ".typed", ".html", ".css", ".js")
    }
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if "dist-info" not in name} == sources


def test_the_demo_runs_the_monitor_beside_its_own_broker(scalpel_model, tmp_path):
    kept = tmp_path / "edgewarden" / f"demo-scalpel-{edgewarden('--version').strip()}"
    kept.mkdir(parents=True)  # as a first start leaves it; `make test-install` runs that
    shutil.copy(scalpel_model.model, kept)
    shutil.copy(scalpel_model.public_key, kept)
    command = [sys.executable, "-m", "edgewarden", "demo", "--seconds", "4"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert len(done.stderr.splitlines()) == 1, done.stderr
    shown = " ".join(done.stdout.split())
    for expected in ("MQTT state stable (alarm normal, health ok)", "pin GPIO17 HIGH", "scalpel ALARM too_fast"):
        assert expected in shown


def test_scarce_close_classes_ship_a_refit_and_keep_the_held_out_figures(tmp_path):
    rng = np.random.default_rng(0)
    for label, height in (("stable", 0), ("worn", 0.3)):
        (tmp_path / "data" / label).mkdir(parents=True)
        for name in "abc":
            sound = shaped_noise(rng, 160_000, 8000, lambda hz, height=height: 1 + height * (abs(hz - 2000) < 500))
            soundfile.write(tmp_path / "data" / label / f"{name}.wav", 0.1 * sound, 8000)
    small = [
        f"--set={each}" for each in ("layers=1", "units=8", "steps=3", "epochs=2", "learning_rate=0.01", "onsets=20")
    ]
    edgewarden("train", "scalpel", tmp_path / "data", "--out", tmp_path / "run", *small)
    assert "before the network was trained again" in edgewarden(
        "quantize", tmp_path / "run", "--out", tmp_path / "m.ewb"
    )
    run = Run.open(tmp_path / "run")
    made = read_bundle(tmp_path / "m.ewb")
    assert made.manifest.figures["accuracy"] == pytest.approx(run.info.figures["validation"]["accuracy"], abs=0.04)
    self_test(made)
    features = Monitor(made).application.features(rng.normal(0, 0.1, (50, 384)).astype(np.float32))
    shipped = Int8Model(made.members[MODEL], "model")
    scores = np.array([shipped.scores_q15(each) for each in features]) / 32768
    first, refit = (
        np.abs(ScalpelRecipe().load_network(run, name)(features) - scores).mean() for name in (WEIGHTS, REFIT_WEIGHTS)
    )
    assert refit < first
