"""What `train` says of a set, and what it learns from."""

import shutil

import pytest
import soundfile

from hw.errors import InputError
from tests.support.noise_data import RATE_HZ, prepared, write
from training.folders import mark_collected, mark_simulated
from training.request import TrainingRequest
from training.run import Run, RunInfo, Source
from training.scalpel.simulator import NORMAL
from training.sources import choose_sources


@pytest.fixture
def data(tmp_path):
    write(tmp_path / "old", "stable", range(5))
    write(tmp_path / "old", "chatter", range(5, 10))
    return tmp_path / "old"


def test_a_good_set_gets_no_remark_and_a_poor_one_each(data, caplog):
    assert prepared(data).remarks == []
    write(data, "stable", [10], seconds=30)
    write(data, "squeal", [11], gain=0.6)
    few, lopsided, clipping = prepared(data).remarks
    assert "squeal has 1" in few
    assert "stable has 45 s, and squeal only 3" in lopsided
    assert "Clipping in squeal/11.wav." in clipping
    assert caplog.messages == [few, lopsided, clipping]


def test_a_trimmed_and_quieter_copy_never_crosses_the_split(data):
    sound, _ = soundfile.read(data / "stable/0.wav")
    soundfile.write(data / "stable/copy.flac", 0.4 * sound[1234:-777], RATE_HZ)
    for seed in range(8):
        found = prepared(data, seed=seed)
        assert sum(clip.origin.endswith(("/0.wav", "copy.flac")) for clip in found.split.validation) in (0, 2)
    assert found.remarks[0].startswith("Duplicates: stable/0.wav and stable/copy.flac.")
    shutil.move(data / "stable/copy.flac", data / "chatter")
    assert "two labels" in prepared(data).remarks[0]


def test_a_marked_alarm_is_learnt_often_and_the_old_validation_stays_unheard(data, tmp_path):
    for label, seed in (("Stable", 20), ("vacuum", 21)):
        write(tmp_path / "new", label, [seed], seconds=2)
    mark_collected(tmp_path / "new", ["Stable", "vacuum"])
    old = prepared(data)
    both = prepared(data, tmp_path / "new")
    assert (both.labels, both.normal) == (["chatter", "stable", "vacuum"], ["stable", "vacuum"])
    assert [clip.origin for clip in both.split.validation[:-1]] == [clip.origin for clip in old.split.validation]
    stable = [clip for clip in both.split.training if clip.label == 1]
    assert (
        sum(len(clip.samples) for clip in stable if "20.wav" in clip.origin)
        >= sum(len(clip.samples) for clip in stable) / 4
    )


def test_one_class_is_normal_only_if_that_is_plain(tmp_path):
    write(tmp_path / "a", "Normal", range(4))
    write(tmp_path / "b", "chatter", range(4))
    assert (prepared(tmp_path / "a").labels, prepared(tmp_path / "a").invented) == (["Normal", "unusual"], True)
    with pytest.raises(InputError, match="say with --normal"):
        prepared(tmp_path / "b")


def test_a_run_brings_its_data_along(data, tmp_path):
    def chosen(kind="real", newest=tmp_path / "new", given=(), alone=False):
        info = RunInfo(
            application="", data=kind, labels=[], normal=[], front_end={}, settings={}, sources=[Source(path=data)]
        )
        return [each.path.name for each in choose_sources(Source(path=newest), given, Run(tmp_path, info), alone)]

    (tmp_path / "new").mkdir()
    assert (chosen(), chosen(alone=True), chosen(newest=data), chosen("simulated")) == (
        ["old", "new"],
        ["new"],
        ["old"],
        ["new"],
    )
    mark_simulated(tmp_path / "new")
    assert chosen("simulated") == ["old", "new"]
    data.rename(tmp_path / "moved")
    assert chosen(given=[tmp_path / "moved"]) == ["moved", "new"]
    with pytest.raises(InputError, match="is gone"):
        chosen()


@pytest.mark.parametrize(("known", "normal"), [(["stable"], ["stable", "idle"]), (["stable", "Idle"], ["stable"])])
def test_idle_is_normal_after_a_run_unless_that_run_had_it_as_a_fault(tmp_path, known, normal):
    info = RunInfo(application="", data="real", labels=known, normal=["stable"], front_end={}, settings={})
    request = TrainingRequest([Source(path=tmp_path)], init=Run(tmp_path, info))
    assert request.normal_among(["chatter", "idle", "stable"], NORMAL) == normal
