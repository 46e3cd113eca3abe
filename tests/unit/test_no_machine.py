"""What training adds to the recordings: sound with no machine in it, and faults at other strengths."""

import cv2
import numpy as np
import pytest
import soundfile
from scipy.signal import welch

from edge_app.apps.sound.application import AudioSpec
from edge_app.core.machine_gate import MachineGate
from firmware.manifest import NO_MACHINE, Q15_ONE
from hw.errors import InputError
from tests.support.noise_data import prepared, write
from training.boiler.recipe import BoilerRecipe
from training.metrics import classification_figures
from training.request import TrainingRequest
from training.run import Run, RunInfo, Source
from training.sound.augment import Augmentation, MixSources, surroundings_of
from training.sound.clips import Clip
from training.sound.spectra import regrown, shape_db
from training.sound.synthesis import shaped_noise

AUDIO_SPEC = AudioSpec(rate_hz=16_000, top_hz=7200, window_samples=8000, hop_samples=800)


def noise(seed, gain, seconds=2):
    return shaped_noise(np.random.default_rng(seed), seconds * 16_000, 16_000, gain).astype(np.float32)


def roar(hz):
    return 1 / (1 + hz / 200)


def jet(hz):
    return 1 / (1 + ((hz - 4000) / 800) ** 4)


def test_a_regrown_fault_changes_in_its_own_band_and_stays_audible():
    # the fault was recorded at another gain
    normal = noise(1, roar)
    fault = 3 * (noise(2, roar) + noise(3, jet))
    rng = np.random.default_rng(0)
    rises_db = []
    for _ in range(40):
        hz, (before, after) = welch(np.stack([fault, regrown(rng, fault, normal, AUDIO_SPEC)]), 16_000)
        rises_db.append(10 * np.log10(after / before)[hz.searchsorted([100, 4000])])
    roar_db, jet_db = np.transpose(rises_db)
    assert jet_db.max() > 25
    assert -12 < jet_db.min() < -3
    assert (jet_db - roar_db)[jet_db > 20].min() > 10
    assert np.abs(roar_db[jet_db < 10]).max() < 1


def rooms_beside(machine, own_noise=(), invented=False, **settings):
    sources = MixSources([Clip(machine, 0), Clip(machine + 0.1 * noise(3, jet), 1)], [0], [], np.zeros((2, 2)))
    rng = np.random.default_rng(0)
    rooms = surroundings_of(sources, own_noise, AUDIO_SPEC, Augmentation(**settings), rng, 10, invented=invented)
    return [rooms.scene(AUDIO_SPEC.window_samples) for _ in range(1000)]


def test_noise_that_is_like_the_machine_is_not_taught_as_none():
    machine = 0.05 * noise(1, roar)

    def alike(clearance_db):
        scenes = rooms_beside(machine, [noise(2, roar)], clearance_db=clearance_db)
        return sum(np.std(shape_db(scene, AUDIO_SPEC) - shape_db(machine, AUDIO_SPEC)) < 1.8 for scene in scenes)

    assert alike(0) >= 3
    assert alike(3) == 0


def test_with_no_fault_recorded_nothing_as_loud_as_the_machine_is_taught_as_none():
    machine = 0.02 * noise(1, roar)

    def loud_share(invented):
        scenes = rooms_beside(machine, invented=invented)
        return np.mean([scene.std() > 0.015 for scene in scenes])

    assert loud_share(invented=True) < 0.002 < 0.15 < loud_share(invented=False)


def test_no_machine_is_right_of_an_idle_machine_and_wrong_of_one_at_work():
    figures = classification_figures([0, 0, 1, 1], [0, 3, 1, 3], ["Idle", "stable", "chatter", NO_MACHINE])
    assert {label: row["recall"] for label, row in figures["per_class"].items()} == {"Idle": 1.0, "stable": 0.5}


@pytest.fixture
def data(tmp_path):
    write(tmp_path, "stable", range(2))
    write(tmp_path, "chatter", range(2, 4))
    return tmp_path


@pytest.mark.parametrize("spelling", ["No_Machine", "no machine", "No-Machine"])
def test_recordings_of_no_machine_are_learnt_as_the_users_noise(data, spelling):
    write(data, spelling, [9])
    found = prepared(data, normal=["stable", NO_MACHINE])
    assert (found.with_no_machine.labels, found.with_no_machine.normal) == (
        ["chatter", "stable", NO_MACHINE],
        ["stable", NO_MACHINE],
    )
    assert len(found.training_noise) == 1


@pytest.mark.parametrize(
    ("label", "options", "limits_s"),
    [
        ("Soot Blowing", {}, {"Soot Blowing": 900}),
        ("sootblower", {"normal": ["stable", "sootblower"]}, {"sootblower": 900}),
        ("soot_blowing", {"normal_for_s": {"SOOT_blowing": 60}}, {"soot_blowing": 60}),
        ("rinsing", {"normal_for_s": {"rinsing": 5}}, {"rinsing": 5}),
        ("soot blower stuck", {}, {}),
    ],
)
def test_which_labels_are_normal_for_a_while(data, label, options, limits_s):
    write(data, label, [9])
    found = prepared(data, usual_normal_for_s=BoilerRecipe.usual_normal_for_s, **options)
    assert (found.normal_for_s, set(found.normal)) == (limits_s, {"stable", *limits_s})


def test_the_boiler_limits_soot_blowing_unasked(data):
    write(data, "soot_blowing", [9, 10])
    request = TrainingRequest([Source(path=data)], normal=["stable"], settings={"frames": "40"})
    assert BoilerRecipe().training_plan(request).data.normal_for_s == {"soot_blowing": 900}


def test_a_later_run_keeps_the_limits(data):
    write(data, "rinsing", [9])
    first = prepared(data, normal_for_s={"rinsing": 5})
    info = RunInfo(
        application="scalpel",
        data="real",
        labels=first.with_no_machine.labels,
        normal=first.with_no_machine.normal,
        normal_for_s=first.normal_for_s,
        front_end=first.application.settings.model_dump(),
        settings={},
    )
    later = prepared(data, init=Run(data, info))
    assert (later.normal, later.normal_for_s) == (["rinsing", "stable"], {"rinsing": 5})


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("rinsing", "write it as LABEL=SECONDS"),
        ("chatter=0", "write it as LABEL=SECONDS"),
        ("chatter=nan", "write it as LABEL=SECONDS"),
        ("rinsing=5", "has no label 'rinsing' for --normal-for"),
        ("no_machine=5", "may be off for any time"),
    ],
)
def test_a_wrong_limit_is_refused(data, refusal, given, told):
    assert told in refusal("train", "scalpel", data, "--out", data / "run", "--normal-for", given)


def test_some_sound_must_be_normal_for_good(data):
    with pytest.raises(InputError, match="all its labels are normal only for a while"):
        prepared(data, normal_for_s={"stable": 5, "chatter": 5})


def write_labelled(folder, app, label):
    if app == "conveyor":
        for name in "ab":
            cv2.imwrite(str(folder / f"{name}.jpg"), np.zeros((64, 64, 3), np.uint8))
            (folder / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        (folder / "classes.txt").write_text(f"{label}\n")
    else:
        soundfile.write(folder / "a.wav", 0.1 * noise(0, roar), 16_000)
        (folder / "a.txt").write_text(f"0\t1\tnormal\n1\t2\t{label}\n")


@pytest.mark.parametrize(
    ("app", "label", "told"),
    [
        ("scalpel", "x" * 65, "1 to 64 characters"),
        ("boiler", "x" * 65, "1 to 64 characters"),
        ("conveyor", "x" * 65, "1 to 64 characters"),
        ("conveyor", "No_machine", "is kept for sound"),
    ],
)
def test_a_label_that_a_device_could_not_carry_is_refused(tmp_path, refusal, app, label, told):
    write_labelled(tmp_path, app, label)
    assert told in refusal("train", app, tmp_path, "--out", tmp_path / "run")


def gated_fault_scores(*stretches):
    gate = MachineGate(["good", "bad", NO_MACHINE], ["good", NO_MACHINE], hop_s=0.005)
    rows = Q15_ONE * np.eye(3, dtype=np.int32)
    return [gate.update(rows[label])[1] / Q15_ONE for label, hops in stretches for _ in range(hops)]


def test_a_moment_of_a_fault_counts_after_the_machine_and_not_after_a_room():
    assert gated_fault_scores((2, 400), (0, 100), (1, 1))[-1] == 1
    assert gated_fault_scores((0, 400), (2, 20), (1, 1))[-1] == 1  # a word over the machine
    after_room = gated_fault_scores((2, 400), (1, 100))[400:]
    assert 0.3 < 0.005 * after_room.index(1) < 0.4
