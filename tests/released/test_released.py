"""What release 0.1.0 wrote still opens whole. README.md says what each file holds."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest

from edge_app.config.device import load_config
from edge_app.config.loading import load_toml
from edge_app.core.applications import plugin_named
from edge_app.offline.selftest import self_test
from edge_app.offline.timing import bench
from edgewarden.demo.broker import HOST
from firmware import keys
from firmware.bundle import read_bundle, unpack
from tests.support.broker_rig import BrokerRig
from tests.support.fake_probe import Instrument
from tests.support.page import add_console
from tests.support.processes import edgewarden, wait_for
from training.folders import mark_simulated
from training.scalpel import simulator

HERE = Path(__file__).parent
STATE = HERE / "device" / "state"


def alarms_of(model, recording):
    events = map(json.loads, edgewarden("replay", model, HERE / "inputs" / recording, "--json").splitlines())
    return [event for event in events if event["kind"] == "alarm"]


def verified(application):
    path = HERE / "bundles" / f"{application}.ewb"
    bundle = unpack(path.read_bytes(), path.name, [keys.load_public(HERE / "device" / "old.pub")])
    self_test(bundle)
    return path


@pytest.mark.parametrize(
    ("recording", "label", "from_s", "to_s"),
    [("scalpel.flac", "too_fast", 1, 1.1), ("boiler.flac", "superheater", 4, 9), ("conveyor.mp4", "lump", 1.2, 3)],
)
def test_a_bundle_raises_its_one_alarm(recording, label, from_s, to_s):
    (alarm,) = alarms_of(verified(Path(recording).stem), recording)
    assert alarm["label"] == label
    assert from_s < alarm["at_s"] < to_s


def test_the_rivet_bundle_finds_the_crack():
    alarms = alarms_of(verified("rivets"), "rivets.csv")
    grave = [(alarm["label"], alarm["row"], alarm["position"]) for alarm in alarms if "mild" not in alarm["label"]]
    assert grave == [("axial_severe", 2, 2)]
    assert len(alarms) <= 3  # the release took two good rivets for mild cracks


@pytest.mark.parametrize("application", ["scalpel", "boiler", "conveyor", "rivets"])
def test_a_bundle_flashes_and_benches(application, tmp_path):
    """The release itself refused this rivet bundle, which had passed its gate."""
    model = HERE / "bundles" / f"{application}.ewb"
    (config := tmp_path / "device.toml").write_text(
        f'device = "cart"\nstate_dir = "state"\ntrusted_keys = ["{HERE / "device" / "old.pub"}"]\n'
        'monitor = [{name = "only", source = "file:input"}]'
    )
    assert "Flashed" in edgewarden("flash", model, "--config", config)
    assert bench(read_bundle(model), threads=1, steps=20)["step_ms"]["p50"] > 0


def test_the_run_quantizes(tmp_path):
    edgewarden("quantize", HERE / "run", "--out", tmp_path / "model.ewb")
    assert [alarm["label"] for alarm in alarms_of(tmp_path / "model.ewb", "scalpel.flac")] == ["too_fast"]


def test_training_goes_on_from_the_run(tmp_path):
    """Two batches at a tiny rate teach nothing, so what the new network knows has come from the run."""
    rng = np.random.default_rng(6)
    plan = [("idle", 0.5), ("stable", 0.8), ("too_fast", 0.7), ("too_slow", 0.7)]
    (data := tmp_path / "data").mkdir()
    for index in range(10):
        simulator.write_recording(data / f"cut{index}.wav", *simulator.record(rng, plan))
    mark_simulated(data)
    settings = ("layers=1", "units=16", "heads=2", "onsets=5", "epochs=1", "epoch_size=128", "learning_rate=1e-6")
    start = ("--init", HERE / "run", "--alone")
    edgewarden("train", "scalpel", data, "--out", tmp_path / "run", *start, *(f"--set={each}" for each in settings))
    assert json.loads((tmp_path / "run" / "run.json").read_text())["figures"]["validation"]["accuracy"] > 0.85


def assert_kept(written, loaded):
    if isinstance(written, dict):
        for key, value in written.items():
            assert_kept(value, loaded[key])
    elif isinstance(written, list):
        for each in zip(written, loaded, strict=True):
            assert_kept(*each)
    else:
        assert loaded in (written, f"{HERE.absolute()}/{written}")


def test_a_config_with_every_key_keeps_its_values_and_suits_the_bundles():
    config = load_config(HERE / "every-key.toml")
    written = load_toml(HERE / "every-key.toml")
    written["monitor"][2]["roi"] = [[0, 150], [792, 150], [792, 470], [0, 470]]  # two corners stand for four
    loaded = config.model_dump(mode="json")
    for monitor, table in zip(config.monitor, loaded["monitor"], strict=True):
        own_site = plugin_named(monitor.name).site_type.of(monitor)  # each monitor is named after its application
        table.update(own_site.model_dump(mode="json"))
    assert_kept(written, loaded)
    for monitor in config.monitor:
        config.check_may_run(monitor, read_bundle(HERE / "bundles" / f"{monitor.name}.ewb"))


@pytest.fixture
def rig(tmp_path):
    # The copies are new files, or evidence would expire with the age of the checkout.
    shutil.copytree(HERE / "device", tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    rig = BrokerRig(tmp_path, None)
    with closing(Instrument()) as probe:
        text = rig.config.read_text().replace("/dev/ttyUSB0", probe.path).replace(":1883", f":{rig.port}")
        rig.config.write_text(text)
        yield rig


def version_in(slot):
    return read_bundle(STATE / "monitors" / f"{slot}.ewb").manifest.model_version


def waiting_events():
    with closing(sqlite3.connect(f"{(STATE / 'outbox.sqlite').as_uri()}?immutable=1", uri=True)) as outbox:
        return [json.loads(row[0]) for row in outbox.execute("SELECT payload FROM letters WHERE rank ORDER BY seq")]


def assert_alarms_stand(rig):
    for monitor, label, slot in (("cut", "too_slow", "cut/trial"), ("seam", "axial_severe", "seam/active")):
        state = wait_for(lambda monitor=monitor: rig.messages(f"{monitor}/state"))[-1]
        assert (state["alarm"], state["alarm_state"], state["label"]) == ("active", "unacknowledged", label)
        assert state["model"] == version_in(slot)
    wait_for(lambda: rig.levels("GPIO17")[-1] and rig.levels("GPIO18")[-1])


def assert_waiting_events_arrive(rig):
    for monitor, count in (("cut", 1), ("seam", 18)):
        wait_for(lambda monitor=monitor, count=count: len(rig.messages(f"{monitor}/event")) >= count)
        waited = [event for event in waiting_events() if event["monitor"] == monitor]
        assert_kept(waited, rig.messages(f"{monitor}/event")[:count])


def test_a_device_starts_on_the_state_folder_and_loses_nothing(rig, tmp_path):
    console = add_console(rig)
    broker = ("--broker", f"mqtt://{HOST}:{rig.port}")
    history = [json.loads(line) for line in (STATE / "history.jsonl").read_text().splitlines() if line]
    alarms = [event for event in history if event["kind"] == "alarm"]
    with rig.broker(), rig.device():
        assert_alarms_stand(rig)
        assert_waiting_events_arrive(rig)
        report = wait_for(lambda: rig.messages("update"))[-1]
        assert report["keys"] == [keys.fingerprint(keys.load_public(tmp_path / "new.pub"))]
        assert report["sequence"] == int(next((STATE / "commands").iterdir()).name)

        with urlopen(f"{console}/api/events") as answer:
            shown = {event["id"] for event in json.load(answer)["events"]}
        assert shown >= {alarm["id"] for alarm in alarms}
        edgewarden("evidence", "cart", alarms[0]["evidence"], *broker, "--out", tmp_path / "fetched")
        stored = {path.name: path.read_bytes() for path in STATE.glob(f"evidence/cut/{alarms[0]['evidence']}.*")}
        assert {path.name: path.read_bytes() for path in (tmp_path / "fetched").iterdir()} == stored
    assert not {"loss", "clear"} & {event["kind"] for event in rig.events()}

    collected = edgewarden("collect", "scalpel", "--config", rig.config, "--out", tmp_path / "marked")
    assert "0 wrong and 1 right" in collected
    for path in (*STATE.glob("evidence/*/*"), *STATE.glob("plates/*/*")):
        assert (tmp_path / "state" / path.relative_to(STATE)).read_bytes() == path.read_bytes()


def test_the_rotation_and_the_slots_hold(rig, refusal):
    where = ("--config", rig.config, "--monitor", "cut")
    assert "not signed by" in refusal("flash", HERE / "bundles" / "scalpel.ewb", *where)
    for slot in ("cut/active", "cut/previous"):
        assert version_in(slot) in edgewarden("rollback", *where)
    assert "Flashed" in edgewarden("flash", STATE / "monitors" / "cut" / "trial.ewb", *where)
