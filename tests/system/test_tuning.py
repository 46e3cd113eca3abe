"""What a device makes of its own speed, and what it loads."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge_app.config.monitor import MonitorConfig
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from edge_app.offline import autotune
from firmware.bundle import Bundle
from hw.errors import InputError
from hw.source import SoundBlock
from tests.support.processes import edgewarden
from training.scalpel.simulator import RATE_HZ


def tuner(bundles, **settings):
    configs = [MonitorConfig(name=str(index), source="alsa:mic", **settings) for index in range(len(bundles))]
    return autotune.Tuner(configs, {config.name: each for config, each in zip(configs, bundles, strict=True)})


@pytest.mark.parametrize(
    ("steps_ms", "hops_ms"),
    [
        ((2,), (5,)),
        ((3,), (10,)),
        ((30,), (20,)),
        ((2,) * 4, (20,) * 4),
        ((2, *(0.05,) * 8), (5,) * 9),
        ((0.5, 3), (5, 10)),
    ],
)
def test_on_a_slow_or_crowded_board_the_busiest_decide_less_often(bundle, monkeypatch, caplog, steps_ms, hops_ms):
    monkeypatch.setattr(autotune, "loop_share", lambda each, hop_ms, _: float(each.manifest.model_version) / hop_ms)
    manifests = (bundle.manifest.model_copy(update={"model_version": str(step_ms)}) for step_ms in steps_ms)
    bundles = [Bundle.create("model", manifest, bundle.members) for manifest in manifests]
    chosen = tuner(bundles)
    assert tuple(1000 * chosen.pipeline(str(index)).application.hop_s for index in range(len(bundles))) == hops_ms
    assert ("decides only every" in caplog.text) == (max(hops_ms) > 5)
    fixed = tuner(bundles, hop_ms=5, threads=2).pipeline("0")
    assert (fixed.application.hop_s, fixed.threads) == (0.005, 2)


def test_the_real_cost_is_what_is_measured(bundle):
    assert tuner([bundle] * 300).longer_hop_ms("0") == 20


def test_a_new_model_runs_with_the_threads_of_its_rehearsal(bundle):
    (chosen := tuner([bundle])).replace("0", bundle, threads=3)
    assert chosen.pipeline("0").threads == 3


def test_a_hop_that_the_model_cannot_have_is_refused(bundle):
    with pytest.raises(InputError, match="can only be 5, 10, 20"):
        MonitorConfig(name="cut", source="alsa:mic", hop_ms=6).check_fits(bundle)


@pytest.mark.parametrize("hop_ms", [10, 20])
def test_a_longer_hop_still_raises_and_clears_in_time(bundle, cut, hop_ms):
    steps = list(Monitor(bundle, Site(hop_ms=hop_ms)).feed([SoundBlock(cut[:, None], RATE_HZ, 0.0)]))
    np.testing.assert_allclose(np.diff([step.at_s for step in steps if not step.observed]), hop_ms / 1000)
    alarm, clear = (event for step in steps for event in step.events)
    assert (alarm.kind, alarm.label, clear.kind) == ("alarm", "too_fast", "clear")
    assert 1.5 < alarm.at_s < 1.62
    assert 2 < clear.at_s < 3


def test_bench_says_what_the_device_would_choose(scalpel_model):
    chosen = json.loads(edgewarden("bench", scalpel_model.model, "--steps", 10, "--json"))["chosen"]
    assert chosen["threads"] == 1
    assert chosen["hop_ms"] in (5, 10, 20)


def test_the_commands_of_a_sound_monitor_load_nothing_for_pictures_or_people(scalpel_model, cut, tmp_path):
    soundfile.write(tmp_path / "cut.wav", cut, RATE_HZ)
    with_run = "import edgewarden.commands.run, edge_app.supervisor; from edgewarden.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", with_run, "replay", scalpel_model.model, tmp_path / "cut.wav"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "edge_app.service.loop" in loaded
    assert not loaded & {"cv2", "PIL", "rich", "openpyxl", "serial"}
