"""The kept scores, and whether they tell what a monitor with another setting would have done."""

from dataclasses import replace

import numpy as np
import pytest

from edge_app.core.dial import Dial, DialLimits
from edge_app.core.interfaces import Window
from edge_app.core.monitor import Monitor
from edge_app.core.past_alarms import condition_alarm_times_s
from edge_app.core.score_levels import DISTANCE, ITEM, RUN, Scale, Scores
from edge_app.core.score_recorder import ScoreRecorder
from edge_app.ipc import messages
from edge_app.ipc.commands import Preview
from edge_app.service.previews import Previews
from edge_app.service.storage import score_history
from edge_app.service.storage.score_history import KEPT_S, ScoreHistory
from edge_app.system.clock import unix_s_of
from firmware.manifest import AlarmRule
from tests.support.device_configs import DEVICE
from tests.support.live_rig import ManualClock
from tests.support.schemas import checked
from tests.support.scripted import HOP_S, SOUNDS, ScriptedBlock, scripted_pipeline

NOW_S = 1.8e9
SCALE = Scale(
    model="1",
    rule=AlarmRule(alpha_q15=24000, on_q15=20000, off_q15=10000, hold_ms=300),
    fitted_hop_s=HOP_S,
    hop_s=HOP_S,
    limits=DialLimits(),
)
TOP = len(SCALE.thresholds_q15())


def wavering_scores_q15(seed):
    """Two faults that come and go, at any score and for any time."""
    rng = np.random.default_rng(seed)
    stretches = []
    for _ in range(60):
        scores_q15 = np.zeros((rng.choice([1, 2, 4, 9, 25]), 6), np.int32)
        level = rng.choice([0, 0, 0.3, 0.5, 0.7, 1])
        fault_q15 = 32767 * (level + rng.normal(0, 0.1, len(scores_q15))).clip(0, 1)
        scores_q15[:, rng.integers(1, 3)] = fault_q15
        scores_q15[:, 0] = 32767 - fault_q15
        stretches.append(scores_q15)
    return np.concatenate(stretches)


def judged(scores_q15, dial):
    """The times of a real monitor's alarms, and what was kept of its scores."""
    monitor = Monitor(scripted_pipeline(), dial=dial)
    monitor.pipeline.front_end.push = lambda block: [
        Window(block.end_s, scores_q15[round(block.end_s / HOP_S) - 1], scene=block.sound)
    ]
    recorder = ScoreRecorder(monitor)
    times_s = []
    for step in monitor.feed([ScriptedBlock(SOUNDS["work"], HOP_S * (n + 1)) for n in range(len(scores_q15))]):
        recorder.add_step(step)
        times_s += [event.at_s for event in step.events if event.kind == "alarm"]
    return times_s, recorder.take_scores()


@pytest.mark.parametrize("seed", range(6))
def test_the_scores_of_one_setting_give_the_very_alarms_of_any_other(seed):
    scores_q15 = wavering_scores_q15(seed)
    _, kept = judged(scores_q15, Dial(sensitivity=1 + seed))
    seen = set()
    for sensitivity in (1, 3, 5, 6, 9):
        for confirm_ms in (None, 30, 770):
            dial = Dial(sensitivity=sensitivity, confirm_ms=confirm_ms)
            real_s, _ = judged(scores_q15, dial)
            assert condition_alarm_times_s(kept.runs, kept.scale, dial).tolist() == pytest.approx(real_s, abs=1e-3)
            seen.add(tuple(real_s))
    assert len(seen) > 10


def previews_in(folder, **options):
    config = DEVICE.model_copy(update={"state_dir": folder})
    return Previews(config, {monitor.name: Dial() for monitor in config.monitor}, **options)


def test_standby_suppression_silence_and_an_earlier_model_do_not_count(live_rig, tmp_path):
    rig = live_rig("rear")
    previews = previews_in(tmp_path)

    def preview():
        rig.play(None, 1.1)
        for report in rig.reports(messages.ScoresReport):
            previews.add(report.monitor, report.scores)
        rig.log.clear()
        found = checked("reply", previews.answer(Preview(monitor="rear")))["previews"]["rear"]
        return found["alarms"], 3600 * found["hours"]

    rig.play("leak", 2)
    rig.play("work", 8)
    alarms, covered_s = preview()
    assert (alarms, covered_s) == (1, pytest.approx(10, abs=1))
    rig.monitor.suppress(8, "Kim", rig.clock.now_s)
    rig.play("leak", 3)
    rig.monitor.set_standby(True, "Kim")
    rig.monitor.suppress(0, "Kim", rig.clock.now_s)
    rig.play("knock", 2)
    rig.monitor.set_standby(False, "Kim")
    rig.play("silence", 5)
    assert preview() == (1, covered_s)
    rig.monitor.offer(scripted_pipeline("2"))
    rig.play("work", 4)
    assert preview() == (0, pytest.approx(4, abs=0.5))


def minute(at_s, level=0, scale=SCALE):
    """Of normal work, whose first second is at this level."""
    runs = np.array([(at_s, 1, 10, level, 0), (at_s + 1, 59, 590, 0, 0)], RUN)
    return Scores(scale, "", runs, np.zeros(0, ITEM), np.zeros(0, DISTANCE))


def test_a_day_is_kept_in_few_files_that_outlast_a_restart(tmp_path):
    clock = ManualClock()
    previews = previews_in(tmp_path, clock_s=clock.monotonic)
    for count in range(26 * 60):
        previews.add("rear", minute(NOW_S + 60 * count, level=TOP if count % 60 == 30 else 0))
        clock.now_s = NOW_S + 60 * (count + 1)
    before = previews.preview("rear", Dial())
    assert (before["alarms"], before["hours"]) == (24, pytest.approx(24, abs=0.25))
    assert (len(before["times"]), unix_s_of(before["times"][-1])) == (20, pytest.approx(clock.now_s - 1800, abs=0.2))
    assert previews.preview("rear", Dial(confirm_ms=1000))["by_sensitivity"] == [0] * 9
    previews.save()
    files = list((tmp_path / "scores" / "rear").iterdir())
    assert len(files) <= 98
    assert max(file.stat().st_size for file in files) < 4096

    restarted = previews_in(tmp_path, clock_s=clock.monotonic)
    restarted.add("rear", replace(minute(0), runs=np.zeros(0, RUN)))
    assert restarted.preview("rear", Dial()) == before
    assert "at most 5000" in restarted.answer(Preview(monitor="rear", confirm_ms=5001))["error"]


def test_scores_that_waver_all_day_stay_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(score_history, "MAX_ROWS", 100)
    history = ScoreHistory(tmp_path)
    for count in range(600):
        history.add(minute(NOW_S + 60 * count, level=1), NOW_S + 60 * count)
    runs = history.last_day(NOW_S + 36_000).runs
    assert 70 <= len(runs) <= 130
    assert runs["at_s"][-1] == NOW_S + 60 * 599 + 1


def test_the_scores_of_a_model_that_is_restored_count_again(tmp_path):
    history = ScoreHistory(tmp_path)
    for count, scale in enumerate((SCALE, SCALE.model_copy(update={"model": "2"}), SCALE)):
        history.add(minute(NOW_S + 60 * count, scale=scale), NOW_S)
    assert history.last_day(NOW_S).runs["lasted_s"].sum() == 120
    assert not len(history.last_day(NOW_S + KEPT_S + 200).runs)


def test_a_damaged_file_is_left_out_and_never_misread(tmp_path):
    history = ScoreHistory(tmp_path)
    history.add(minute(NOW_S, TOP), NOW_S)
    history.save()
    (path,) = tmp_path.iterdir()
    intact = path.read_bytes()
    lengths = set()
    for position in range(0, len(intact), 3):
        damaged = bytearray(intact)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        restarted = ScoreHistory(tmp_path)
        restarted.add(minute(NOW_S + 60), NOW_S)
        runs = restarted.last_day(NOW_S).runs
        assert runs[:-2].tolist() in ([], minute(NOW_S, TOP).runs.tolist())
        lengths.add(len(runs))
    assert 2 in lengths


def test_a_disk_that_cannot_be_written_costs_no_preview(tmp_path):
    (tmp_path / "file").touch()
    history = ScoreHistory(tmp_path / "file" / "scores")
    history.add(minute(NOW_S), NOW_S)
    history.save()
    assert history.last_day(NOW_S).runs["lasted_s"].sum() == 60


def test_distances_from_the_current_baseline_are_counted_at_each_sensitivity(tmp_path):
    previews = previews_in(tmp_path, clock_s=lambda: NOW_S)
    recorder = ScoreRecorder(Monitor(None))
    # Twelve seconds each, with twelve of normal sound between them
    distances = np.repeat([0.3, 0.7, 0.3, 1.05, 0.3, 2.0], 24)
    for baseline in ("old", "new"):
        for count, distance in enumerate(distances):
            recorder.add_distance(count / 2 - 72, distance, baseline)
        previews.add("rear", recorder.take_scores(NOW_S))
    preview = previews.preview("rear", Dial())
    assert (preview["by_sensitivity"], preview["hours"]) == ([1, 1, 1, 1, 2, 2, 2, 2, 3], 0.02)
