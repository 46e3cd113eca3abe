"""From a device with no model to its first model by commands alone, through real libasound and Mosquitto."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
import soundfile
import soxr

from edgewarden import load
from firmware import keys
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard
from tests.support.file_rig import FileRig, simulated
from tests.support.machine_sound import machine, saved
from tests.support.model_variants import release
from tests.support.mosquitto import Mosquitto
from tests.support.paths import RELEASED
from tests.support.processes import background, edgewarden, wait_for
from training.scalpel.simulator import RATE_HZ as MODEL_RATE_HZ
from training.sound.recordings import find_recordings

OWN_RATE_HZ = 48_000  # that a card is asked for without a model
PERIOD_S = 0.05  # what it reads at a time then: libasound pads a short read from a FIFO
TRAIN_EXTRA = ("tensorflow", "keras", "scipy", "sklearn", "matplotlib", "soxr", "tqdm", "yaml", "jinja2")


class Site:
    """A new device whose card hears a simulated saw, with a whine on demand."""

    def __init__(self, folder, broker_url=None):
        self.folder = folder
        self.board = FakeBoard(folder, has_priority=True)
        self.key, _ = keys.generate(folder / "site")
        self.config = folder / "device.toml"
        mqtt = f'[mqtt]\nurl="{broker_url}"\nallow_recording=true\n' if broker_url else ""
        self.config.write_text(
            'device="mill"\nstate_dir="state"\ntrusted_keys=["site.pub"]\nallow_simulated=true\n'
            'monitor=[{name="cut", source="alsa:mic", alarm_pin="GPIO17", keep_sound=true}]\n'
            f'[gpio]\ndriver="rpi"\nfault_pin="GPIO27"\n{mqtt}'
        )
        self.rate_hz = OWN_RATE_HZ
        self.whine = 0.0

    @contextmanager
    def sound(self):
        stop = threading.Event()
        cutting = simulated("stable")
        by_rate = {MODEL_RATE_HZ: cutting, OWN_RATE_HZ: soxr.resample(cutting, MODEL_RATE_HZ, OWN_RATE_HZ)}

        def play():
            started_s = time.monotonic()
            period = 0
            while not stop.wait(max(0, started_s + period * PERIOD_S - time.monotonic())):
                rate_hz = self.rate_hz
                indices = np.arange(round(PERIOD_S * rate_hz)) + period * round(PERIOD_S * rate_hz)
                whine = self.whine * np.sin(2 * np.pi * 3030 * indices / rate_hz)
                self.board.offer(by_rate[rate_hz].take(indices, mode="wrap") + whine)
                period += 1

        player = threading.Thread(target=play)
        player.start()
        try:
            yield
        finally:
            stop.set()
            player.join()

    def events(self, **fields):
        events = map(json.loads, (self.folder / "events.jsonl").read_text().split("\n")[:-1])
        return [event for event in events if fields.items() <= event.items()]

    def wait(self, **fields):
        return wait_for(lambda: self.events(**fields))[-1]


@pytest.fixture
def broker(tmp_path):
    with closing(Mosquitto(tmp_path)) as mosquitto:
        yield mosquitto


def test_a_new_device_is_commissioned_taught_and_flashed_over_the_broker(tmp_path, broker, output_of):
    site = Site(tmp_path, broker.url)
    mill = ("mill", "--broker", broker.url)
    with site.sound(), site.board.device(site.config) as device:
        wait_for(lambda: broker.events)
        (row,) = json.loads(output_of("watch", "--broker", broker.url, "--json"))
        assert row["baseline"] == "not yet monitoring"
        output_of("record", "--device", *mill, "--label", "stable", "--seconds", 1, "--out", tmp_path / "set")
        edgewarden("record", "--config", site.config, "--label", "stable", "--seconds", 1, "--out", tmp_path / "set")
        assert [soundfile.info(path).samplerate for path in tmp_path.glob("set/stable/*.wav")] == [OWN_RATE_HZ] * 2
        assert "cut: Learnt a baseline" in output_of("learn", *mill, "--minutes", 0.2)

        site.whine = 0.02
        alarm = site.wait(kind="alarm", label="unusual")
        wait_for(lambda: list(tmp_path.glob(f"state/evidence/cut/{alarm['evidence']}.bands.png")))
        output_of("evidence", "mill", alarm["evidence"], *mill[1:], "--out", tmp_path / "got")
        stem = tmp_path / "got" / alarm["evidence"]
        alarm_s = json.loads(stem.with_suffix(".json").read_text())["alarm_s"]
        replayed = json.loads(output_of("replay", f"{stem}.baseline", f"{stem}.wav", "--json").splitlines()[0])
        assert (replayed["label"], replayed["baseline"]) == ("unusual", alarm["baseline"])
        assert replayed["at_s"] == pytest.approx(alarm_s, abs=0.6)

        assert "edgewarden normal" in output_of("mark", *mill, "--wrong")
        output_of("collect", "scalpel", "--out", tmp_path / "marked", "--device", *mill)
        ((start_s, end_s, label),) = find_recordings(tmp_path / "marked")[0].spans
        assert (label, start_s < alarm_s - 3, end_s > alarm_s) == ("normal", True, True)

        assert alarm["id"] in output_of("normal", *mill)
        site.wait(kind="clear")
        site.whine = 0.0
        output_of("normal", "--config", site.config, "--undo")
        output_of("baseline", *mill, "--export", tmp_path / "site.baseline")
        assert (tmp_path / "site.baseline").read_bytes() == stem.with_suffix(".baseline").read_bytes()
        output_of("baseline", "--config", site.config, "--restore", tmp_path / "site.baseline")
        site.wait(kind="baseline", cause="restored")

        fleet = ("--key", site.key, *mill[1:])
        assert "1 done" in output_of("rollback", *fleet, "--all", "--from", "0")
        model = release(read_bundle(RELEASED / "bundles/scalpel.ewb"), site.key, tmp_path / "first.ewb", "1")
        with background(sys.executable, "-m", "edgewarden", "flash", model, *fleet, "--device", "mill") as flashing:
            site.wait(kind="update", outcome="switched")
            site.rate_hz = MODEL_RATE_HZ
            assert flashing.wait(30) == 0
        edgewarden("record", "--config", site.config, "--label", "later", "--seconds", 4, "--out", tmp_path / "set")
        (later,) = tmp_path.glob("set/later/*.wav")
        assert soundfile.info(later).samplerate == MODEL_RATE_HZ
        assert not site.events(kind="alarm", label="unusual", model="1")
        site.whine = 0.02
        assert site.wait(kind="alarm", label="unusual", model="1")["baseline"] == alarm["baseline"]
        device.terminate()
        assert f"run `edgewarden learn --config {site.config}`" in device.communicate()[1]


def test_learn_tells_of_a_cancelled_learning_and_of_a_device_that_stops(tmp_path, output_of):
    site = Site(tmp_path)
    here = ("--config", site.config)

    @contextmanager
    def learning():
        command = (sys.executable, "-m", "edgewarden", "learn", *here)
        with background(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            assert process.stdout.readline().startswith("Learning for 5 min")
            yield process

    with site.sound(), site.board.device(site.config) as device:
        site.wait(kind="health", cause="no_model")
        with learning() as process:
            wait_for(lambda: "to go" in output_of("baseline", *here))
            assert output_of("learn", *here, "--cancel", "--by", "Kim") == "Cancelled: cut.\n"
            assert "cancelled by Kim" in process.communicate(timeout=30)[1]
            assert process.returncode == 1
        with learning() as process:
            device.kill()
            assert "has gone away" in process.communicate(timeout=30)[1]
            assert process.returncode == 1


def test_learn_notices_a_device_that_has_restarted(tmp_path, broker):
    site = Site(tmp_path, broker.url)
    command = (sys.executable, "-m", "edgewarden", "learn", "mill", "--broker", broker.url)
    with site.sound(), ExitStack() as stack:
        with site.board.device(site.config) as device:
            wait_for(lambda: broker.events)
            process = stack.enter_context(background(*command, stderr=subprocess.PIPE, text=True))
            site.wait(kind="baseline", cause="learning")
            device.kill()
        with site.board.device(site.config):
            assert "as after a restart" in process.communicate(timeout=40)[1]
            assert process.returncode == 1


def test_with_no_device_running_learn_listens_to_the_card_itself(tmp_path, output_of):
    site = Site(tmp_path)
    with site.sound():
        edgewarden("learn", "--config", site.config, "--minutes", 0.07, env=site.board.environment)
    report = json.loads(output_of("baseline", "--config", site.config, "--json"))["cut"]
    assert (report["status"], report["top_hz"] > 14_000) == ("confirmed", True)


def test_with_no_device_running_the_model_keeps_a_fault_out_of_the_baseline(tmp_path, output_of):
    rig = FileRig(tmp_path, '{name="cut", source="file:mixed.wav"}')
    calm = np.tile(simulated("stable"), 3)
    fault = simulated("too_fast")
    saved(tmp_path / "mixed.wav", np.concatenate([calm, fault, calm]), MODEL_RATE_HZ)
    assert "was a fault, as the model hears it" in output_of("learn", "--config", rig.config)
    output_of("baseline", "--config", rig.config, "--export", tmp_path / "site.baseline")
    assert load(tmp_path / "site.baseline").replay(fault, MODEL_RATE_HZ).alarms
    both = load(tmp_path / "bench.ewb", baseline=tmp_path / "site.baseline").replay(tmp_path / "mixed.wav")
    assert [alarm["label"] for alarm in both.alarms] == ["too_fast"]
    assert both.distances.max() > both.distance_limit


def test_learn_replay_and_inspect_need_nothing_from_the_train_extra(tmp_path):
    program = f"import sys; sys.modules.update(dict.fromkeys({TRAIN_EXTRA})); from edgewarden.cli import main; main()"
    saved(tmp_path / "in/normal.wav", machine(10))
    for arguments in ("learn in --out a.baseline", "replay a.baseline in --report a.html", "inspect a.baseline"):
        subprocess.run([sys.executable, "-c", program, *arguments.split()], cwd=tmp_path, check=True)
    assert "limit 1.00" in (tmp_path / "a.html").read_text()
