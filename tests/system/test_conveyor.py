"""The conveyor through the real commands, with a small network trained briefly."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from ai_edge_litert import interpreter

from edge_app.core import inference
from edge_app.core.monitor import Monitor
from edge_app.offline.selftest import make_vectors, read_vectors, self_test
from edge_app.offline.timing import bench
from firmware.bundle import SELFTEST_INPUTS, SELFTEST_SCORES, read_bundle
from firmware.errors import FirmwareError
from hw.source import Frame
from tests.support.broker_rig import BrokerRig
from tests.support.conveyor import belt
from tests.support.events import besides_health, warning_causes, with_failures
from tests.support.page import add_console, browsing
from tests.support.processes import edgewarden, wait_for
from tests.support.two_devices import trains_on_two_devices
from training.conveyor import simulator, trainer
from training.conveyor.data import prepare
from training.conveyor.network import CLASS_HEAD, CONFIDENCE_HEAD, load_network
from training.conveyor.settings import Settings
from training.images.catalogue import find_images
from training.request import TrainingRequest
from training.run import WEIGHTS, Run, Source


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A lump of 500 mm comes, sticks for three seconds and leaves."""
    path = tmp_path_factory.mktemp("video") / "belt.mp4"
    lefts = [*range(-160, 320, 20), *[320] * 75, *range(320, 1500, 20)]
    images = (belt(20 * count, (left, 240, left + 150, 360)) for count, left in enumerate(lefts))
    simulator.write_video(path, (simulator.Shot(image, [], []) for image in images))
    return path


def configured(tmp_path, conveyor_model, source):
    rig = BrokerRig(tmp_path, conveyor_model)
    site = ", ".join(simulator.SITE_TOML.replace("oversize_mm = 300", "oversize_mm = 400").splitlines())
    pins = 'alarm_pin="GPIO17", label_pins={lump="GPIO5", blockage="GPIO6"}'
    rig.configure(monitors=f'{{name="cut", source="{source}", blockage_s=1, {site}, {pins}}}')
    return rig


def test_evaluate_and_the_report(conveyor_model):
    figures = json.loads(edgewarden("evaluate", conveyor_model.model, conveyor_model.data, "--json"))
    assert (figures["data"], figures["images"]) == ("simulated", 30)
    assert min(figures["ap50"], figures["precision"], figures["recall"]) > 0.5
    page = (conveyor_model.run / "report.html").read_text()
    for heading in ("Precision and recall", "Hits, misses and false boxes", "Learning curves"):
        assert f"<h2>{heading}</h2>" in page


def test_a_video_sets_the_pins_reaches_mosquitto_and_replays_alike(conveyor_model, video, tmp_path):
    rig = configured(tmp_path, conveyor_model, f"file:{video}")
    with rig.broker():
        with rig.device() as device:
            assert device.wait(60) == 0
        wait_for(lambda: rig.messages("status")[-1]["status"] == "offline")
    lump, blockage, _ = events = with_failures(rig.messages("cut/event"))
    assert warning_causes(rig.messages("cut/event")) <= {"missed_deadlines"}
    story = [("alarm", "lump"), ("alarm", "blockage"), ("clear", "lump")]
    assert [(event["kind"], event["label"]) for event in events] == story
    assert lump["size_mm"] == pytest.approx(500, rel=0.2)
    assert rig.levels("GPIO17") == rig.levels("GPIO5") == rig.levels("GPIO6") == [False, True, False]
    assert "dropped_frames" in rig.messages("cut/metrics")[-1]
    for event in (lump, blockage):
        (saved,) = tmp_path.rglob(f"evidence/cut/{event['id']}.jpg")
        left, top, _, bottom = event["box"]
        blue, _, red = cv2.imread(str(saved))[(top + bottom) // 2, left].tolist()
        assert red > blue + 80

    replayed = edgewarden(
        "replay", conveyor_model.model, video, "--config", rig.config, "--frames", tmp_path / "seen", "--json"
    )
    assert [(event["kind"], event["label"]) for event in map(json.loads, replayed.splitlines())] == story
    assert len(list((tmp_path / "seen").iterdir())) == 2


def test_no_step_waits_for_an_import(conveyor_model, video):
    code = """
import sys
from pathlib import Path
from edge_app.core.monitor import Monitor
from firmware.bundle import read_bundle
monitor = Monitor(read_bundle(Path(sys.argv[1])))
frames = list(iter(monitor.application.open_recording(Path(sys.argv[2]), monitor.pipeline.site).read, None))
loaded = set(sys.modules)
print(any(step.events for step in list(monitor.feed(frames))), set(sys.modules) - loaded)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code, conveyor_model.model, video], text=True) == "True set()\n"
    )


def test_a_camera_that_is_not_there_is_a_failure_and_the_device_runs_on(conveyor_model, tmp_path):
    rig = configured(tmp_path, conveyor_model, f"v4l2:{tmp_path}/video0")
    with rig.device() as device:
        (event,) = wait_for(rig.events)
        assert (event["status"], event["cause"], device.poll()) == ("failure", "device_lost", None)
        assert rig.levels("GPIO27") == [True]


def test_flat_frames_are_a_failure_and_any_shape_is_judged(conveyor_model):
    rng = np.random.default_rng(0)
    for level, cause in ((0, "black"), (255, "washed_out"), (90, "covered")):
        monitor = Monitor(read_bundle(conveyor_model.model))
        frames = [Frame(np.full((592, 792, 3), level, np.uint8), count / 25) for count in range(40)]
        assert [event.cause for step in monitor.feed(frames) for event in step.events] == [cause]
        assert monitor.state()["alarm"] == "unknown"
    for count, size in enumerate([(1920, 1080), (300, 900), (33, 17), (4000, 90)]):
        image = cv2.resize(rng.integers(256, size=(9, 9, 3), dtype=np.uint8), size)
        (step,) = monitor.feed([Frame(image, 2 + count / 25)])
        assert step.scores_q15 is not None


def test_the_self_test_passes_on_other_kernels_and_bench_runs(conveyor_model, monkeypatch):
    assert bench(read_bundle(conveyor_model.model), 1, 10)["step_ms"]["p50"] > 0
    built_in = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    monkeypatch.setattr(
        inference,
        "Interpreter",
        lambda **options: interpreter.Interpreter(**options, experimental_op_resolver_type=built_in),
    )
    self_test(bundle := read_bundle(conveyor_model.model))
    inputs, scores = (read_vectors(bundle, member) for member in (SELFTEST_INPUTS, SELFTEST_SCORES))
    with pytest.raises(FirmwareError, match="failed its self-test"):
        self_test(replace(bundle, members={**bundle.members, **make_vectors(inputs, scores[::-1])}))


def test_a_run_with_other_classes_gives_all_but_its_class_layer(conveyor_model, tmp_path):
    shutil.copytree(conveyor_model.data / "test", tmp_path, dirs_exist_ok=True)
    (tmp_path / "classes.txt").write_text("coal\nrock\n")
    for labels in tmp_path.glob("1*.txt"):
        labels.write_text("".join(f"1{line[1:]}\n" for line in labels.read_text().splitlines()))
    settings = Settings(backbone="csp", width=16, input_px=96)
    init = Run.open(conveyor_model.run)
    data = prepare(TrainingRequest([Source(path=tmp_path)]), settings, np.random.default_rng(0))
    network = trainer.starting_network(data, settings, init)
    earlier = load_network(init, WEIGHTS)
    assert network.get_layer(CLASS_HEAD).filters == 3 * 2
    for name in ("stem2", "csp16_join_norm", CONFIDENCE_HEAD):
        np.testing.assert_equal(network.get_layer(name).get_weights(), earlier.get_layer(name).get_weights())


def test_mistakes_get_one_line(conveyor_model, video, tmp_path, refusal):
    config = configured(tmp_path, conveyor_model, f"file:{video}").config
    config.write_text(config.read_text().replace("oversize_mm = 400", "oversize_mm = 150"))
    assert "below the lumps that the model was taught" in refusal("flash", conveyor_model.model, "--config", config)
    assert "below the lumps" in refusal("replay", conveyor_model.model, video, "--config", config)
    assert "not readable as a video" in refusal("replay", conveyor_model.model, conveyor_model.key)
    assert "give --init a run of scalpel" in refusal(
        "train", "scalpel", conveyor_model.data, "--out", tmp_path / "run", "--init", conveyor_model.run
    )
    assert "--noise is for sound" in refusal(
        "train", "conveyor", conveyor_model.data, "--out", tmp_path / "run", "--noise", tmp_path
    )
    shutil.copytree(conveyor_model.data / "test", tmp_path / "other")
    (tmp_path / "other" / "classes.txt").write_text("rock\n")
    assert ".txt: the model has no label 'rock'" in refusal("evaluate", conveyor_model.model, tmp_path / "other")


def test_the_console_draws_the_lump_and_its_marked_frame_is_trained_on(conveyor_model, video, tmp_path):
    rig = configured(tmp_path, conveyor_model, f"file:{tmp_path}/stuck.mp4")
    images = (
        belt(20 * count, (min(320, 20 * count - 160), 240, min(470, 20 * count - 10), 360)) for count in range(750)
    )
    simulator.write_video(tmp_path / "stuck.mp4", (simulator.Shot(image, [], []) for image in images))
    with browsing(add_console(rig)) as page, rig.broker(), rig.device():
        page.open()
        page.shows(".tile .finding", "blockage")
        page.paints(0, 0xFF3038)  # its box
        page.paints(0, 0xFFC233)  # the region
        page.click("Evidence")
        wait_for(lambda: page.run("return document.querySelector('dialog img').naturalWidth") == 792)
        for verdict, boxes in (("right", 1), ("wrong", 0)):
            rig.command(command="mark", verdict=verdict, event=besides_health(rig.events())[0]["id"])
            page.shows("#events [aria-pressed=true]", verdict.title())
            edgewarden("collect", "conveyor", "--config", rig.config, "--out", tmp_path / verdict)
            (entry,) = find_images(tmp_path / verdict, "train")
            assert len(entry.marks) == boxes
    sources = [Source(path=conveyor_model.data), Source(path=tmp_path / "wrong")]
    alone, both = (
        prepare(TrainingRequest(each), Settings(), np.random.default_rng(0)) for each in (sources[:1], sources)
    )
    assert len(both.validation) == len(alone.validation)
    assert len(both.training) > 1.25 * len(alone.training)


def test_it_trains_on_two_devices(conveyor_model, tmp_path):
    trains_on_two_devices(conveyor_model, "conveyor", tmp_path / "run")
