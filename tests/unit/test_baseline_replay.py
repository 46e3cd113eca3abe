"""`replay`, `evaluate` and the Python API with a baseline."""

import json
import math

import numpy as np
import pytest

import edgewarden
from edge_app.core.baseline.record import read_baseline
from edgewarden.commands.learn_from_files import learn_from_files
from tests.support.machine_sound import machine, saved
from tests.support.paths import RELEASED
from tests.support.schemas import checked

WHINE = [(8, 20, 0.02)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    learn_from_files([saved(folder / "normal.wav", machine(60, seed=1))], folder / "site.baseline", None, None, "Kim")
    return folder / "site.baseline"


@pytest.fixture
def shift(tmp_path):
    return saved(tmp_path / "shift.wav", machine(30, WHINE))


def test_the_command_and_the_api_give_the_same_events_and_learn_nothing(site, shift, output_of):
    before = site.read_bytes()
    events = [checked("event", json.loads(line)) for line in output_of("replay", site, shift, "--json").splitlines()]
    model = edgewarden.load(site)
    result = model.replay(shift)
    assert [(event["kind"], event["label"]) for event in events] == [("alarm", "unusual"), ("clear", "unusual")]
    assert [event["at_s"] for event in result.events] == [event["at_s"] for event in events]
    assert result.alarms[0]["baseline"] == model.baseline_version
    beyond_s = result.distance_times_s[result.distances > result.distance_limit]
    assert (beyond_s[0], beyond_s[-1]) == (pytest.approx(9.5, abs=1), pytest.approx(20.5, abs=1))
    assert (result.scores.shape, math.isnan(result.threshold)) == ((0, 0), True)
    assert np.array_equal(model.replay(shift).distances, result.distances)
    assert site.read_bytes() == before


def test_the_track_lies_on_the_unusual_sound(site, shift, output_of, tmp_path):
    output_of("replay", site, shift, "--labels", tmp_path / "track.txt")
    start_s, end_s, label = (tmp_path / "track.txt").read_text().split()
    assert (float(start_s), float(end_s), label) == (pytest.approx(8, abs=0.6), pytest.approx(20, abs=0.6), "unusual")


def test_the_summary_and_the_report_show_the_distance_and_a_fault_that_grows(site, output_of, tmp_path):
    saved(tmp_path / "day/grows.wav", machine(40, [(5, 20, 0.02), (20, 40, 0.1)]))
    saved(tmp_path / "day/brief.wav", machine(3))
    summary = output_of("replay", site, tmp_path / "day", "--report", tmp_path / "day.html")
    page = (tmp_path / "day.html").read_text()
    for told in ("and the limit is 1.00", "grew worse 1 time", "about 5 s to alarm, and 1 had less"):
        assert told in summary
        assert told in page
    assert all(part in page for part in ("The distance of sound over time", 'title="worse"', "Highest distance"))
    assert "Near misses" not in page


def test_a_config_gives_the_name_the_channel_and_the_dial(site, tmp_path, output_of, refusal):
    path = saved(tmp_path / "two.wav", np.stack([machine(30), machine(30, WHINE)], axis=1))
    monitors = [
        '{name="left", source="alsa:card", channel=0}',
        '{name="right", source="alsa:card", channel=1, sensitivity=1, confirm_ms=8000}',
        '{name="belt", source="v4l2:/dev/video0"}',
    ]
    config = tmp_path / "device.toml"
    config.write_text(f'device="mill"\nstate_dir="state"\ntrusted_keys=[]\nmonitor=[{", ".join(monitors)}]\n')
    command = ("replay", site, path, "--config", config)
    assert "one sensor's" in refusal(*command)
    assert "has no microphone" in refusal(*command, "--monitor", "belt")
    assert "left: No alarm" in output_of(*command, "--monitor", "left")
    result = edgewarden.load(site, config=config, monitor="right").replay(path)
    assert (result.distance_limit, result.alarms[0]["at_s"]) == (1.5, pytest.approx(17, abs=1))


@pytest.mark.parametrize("command", ["replay", "evaluate"])
def test_what_cannot_have_a_baseline_is_refused(site, shift, refusal, command):
    for application in ("conveyor", "rivets"):
        assert "is of sound" in refusal(command, RELEASED / f"bundles/{application}.ewb", shift, "--baseline", site)
    assert "is a baseline already" in refusal(command, site, shift, "--baseline", site)
    assert "is no baseline" in refusal(command, RELEASED / "bundles/scalpel.ewb", shift, "--baseline", shift)


def test_what_weakens_a_replay_is_said(site, shift, tmp_path, caplog):
    edgewarden.load(site).replay(machine(6, rate_hz=8000), rate_hz=8000)
    assert "is not noticed" in caplog.text
    provisional = tmp_path / "provisional.baseline"
    provisional.write_bytes(read_baseline(site).changed(is_confirmed=False).to_bytes())
    result = edgewarden.load(provisional).replay(shift)
    assert "is provisional" in caplog.text
    assert (result.alarms, result.distances.max() > 1) == ([], True)


def test_evaluate_counts_alarms_and_ill_health_for_each_label(site, tmp_path, output_of):
    for seed in (2, 3):
        saved(tmp_path / f"Good/{seed}.wav", machine(8, seed=seed))
        saved(tmp_path / f"whine/{seed}.wav", machine(8, [(0, 8, 0.02)], seed=seed))
    saved(tmp_path / "whine/brief.wav", machine(3, [(0, 3, 0.02)]))
    saved(tmp_path / "faint/1.wav", machine(8) / 10)
    figures = json.loads(output_of("evaluate", site, tmp_path, "--json"))
    keys = ("count", "alarm", "ill_health", "too_short")
    counts = {label: [row[key] for key in keys] for label, row in figures["flagged"].items()}
    assert counts == {"Good": [2, 0, 0, 0], "faint": [1, 0, 1, 0], "whine": [3, 2, 0, 1]}
    assert (figures["normal"], figures["missed"], figures["false_alarms"], figures["auc"]) == (["Good"], 2, 0, 1)
    text = output_of("evaluate", site, tmp_path, "--normal", "whine")
    assert "False alarms  2 in" in text
    assert "1 of 6 recordings or spans" in text


def test_evaluate_times_the_reaction_and_allows_for_the_time_to_clear(site, shift, output_of, refusal):
    shift.with_suffix(".txt").write_text("8\t20\twhine\n")
    assert "say with --normal" in refusal("evaluate", site, shift, "--unlabelled", "cutting")
    assert "has no label 'god'" in refusal("evaluate", site, shift, "--normal", "god")
    figures = json.loads(output_of("evaluate", site, shift, "--unlabelled", "normal", "--json"))
    assert (figures["false_alarms"], figures["missed"], figures["flagged"]["normal"]["either"]) == (0, 0, 0)
    assert 3000 <= figures["reaction_ms"]["max"] <= 5000
