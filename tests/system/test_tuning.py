"""What a device makes of its own speed, and what it loads."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edge_app.config.device import MonitorConfig
from edge_app.core.ewma import Ewma
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from edge_app.core.trigger import respaced
from edge_app.offline import autotune
from firmware.bundle import Bundle
from firmware.manifest import Q15_ONE, AlarmRule
from hw.errors import InputError
from hw.source import SoundBlock
from tests.support.processes import edgewarden
from training.scalpel.simulator import RATE_HZ


@pytest.mark.parametrize(
    ("steps_ms", "spare_cores", "threads"),
    [
        ((60, 32, 23, 20), 3, 3),
        ((60, 32, 31, 20), 7, 2),
        ((12, 7, 5), 3, 2),
        ((1, 0.5), 3, 1),
        ((60, 32), 1, 1),
    ],
)
def test_threads_are_added_while_they_help_and_are_needed(monkeypatch, steps_ms, spare_cores, threads):
    monkeypatch.setattr(autotune, "step_s", lambda _, count: steps_ms[count - 1] / 1000)
    monkeypatch.setattr(autotune, "spare_cores", lambda: spare_cores)
    assert autotune.best_threads(None) == threads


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
    np.testing.assert_allclose(np.diff([step.at_s for step in steps]), hop_ms / 1000)
    alarm, clear = (event for step in steps for event in step.events)
    assert (alarm.kind, alarm.label, clear.kind) == ("alarm", "too_fast", "clear")
    assert 1.5 < alarm.at_s < 1.62
    assert 2 < clear.at_s < 3


@given(st.floats(0.01, 0.48), st.floats(0.5, 0.95), st.sampled_from([2, 4, 8]))
def test_no_single_decision_alarms_at_a_longer_hop_and_it_is_no_slower_in_decisions(alpha, on, hops):
    fitted = AlarmRule(alpha_q15=round(alpha * Q15_ONE), on_q15=round(on * Q15_ONE), off_q15=1, hold_ms=300)
    rule = respaced(fitted, 0.005, 0.005 * hops)
    assert Ewma(rule.alpha_q15, 1).update(np.array([Q15_ONE - 1]))[0] < rule.on_q15
    assert rule.alpha_q15 >= fitted.alpha_q15
    assert respaced(fitted, 0.005, 0.005) == fitted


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
