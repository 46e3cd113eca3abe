"""Following, measuring and reporting lumps, with a perfect detector in the network's place."""

import cv2
import numpy as np
import pytest
import tomli

from edge_app.apps.conveyor.ground import Ground
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.boxes import touches_edge
from edge_app.config.loading import validate
from edge_app.config.monitor import MonitorConfig
from edge_app.core.dial import DEFAULT_DIAL, Dial
from edge_app.core.site import DEFAULT_SITE, Site
from firmware.bundle import MODEL, Bundle
from firmware.manifest import AlarmRule, Manifest
from hw.errors import InputError
from hw.source import Frame
from tests.support.conveyor import CONVEYOR, FRONT_END
from tests.support.perfect_detector import perfect_scores, truth_of
from training.conveyor.simulator import RATE_HZ, SITE_TOML, Arrival, film, write_images
from training.images.catalogue import find_images
from training.images.scoring import to_q15

MEASURED = tomli.loads(SITE_TOML)
SITE = ConveyorSite.model_validate(MEASURED)
MANIFEST = Manifest(
    model_version="test",
    application="conveyor",
    data="simulated",
    labels=["lump"],
    normal=[],
    front_end=FRONT_END,
    hop_ms=40,
    alarm_rule=AlarmRule(alpha_q15=4096, on_q15=16384, off_q15=8192, hold_ms=600),
)
TEXTURE = cv2.resize(np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8), (792, 592))


def watch(frames, site=SITE, rate_hz=RATE_HZ, manifest=MANIFEST, is_still=False, dial=DEFAULT_DIAL, tuned_at=1):
    """The events for pairs of an image and its boxes. The dial is set before the frame `tuned_at`."""
    front_end = CONVEYOR.front_end(site)
    judge = CONVEYOR.judge(manifest, site)
    events = []
    for count, (image, boxes) in enumerate(frames, 1):
        if count == tuned_at:
            judge.tune(dial.applied_to(manifest.alarm_rule, CONVEYOR.dial_limits))
        (window,) = front_end.push(Frame(image, count / rate_hz, is_still=is_still, may_repeat=True))
        truth = truth_of(np.array(boxes) * 256 / 792)
        events += judge.update(to_q15(perfect_scores(truth, len(manifest.labels), 0.9, CONVEYOR.detector)), window)
        assert bool(judge.found) == bool(events and events[-1].kind == "alarm")
    return events


def drawn(box_lists):
    return [(TEXTURE, boxes) for boxes in box_lists]


def passing(step_px, top=260, side=120, start=-120):
    return [
        [[max(0, x), top, min(792, x + side), top + side]] if -side < 2 * x < 1584 - side else []
        for x in range(start, 1500, step_px)
    ]


def summary(events):
    return [(event.kind, event.label) for event in events]


def filmed(seconds, arrivals, **options):
    return [shot[:2] for shot in film(np.random.default_rng(3), seconds, arrivals, **options)]


def test_each_lump_is_one_event_with_its_size_also_on_a_slow_board():
    frames = filmed(5, [Arrival(0, 340), Arrival(0.7, 560)])
    for every in (1, 4):
        first, second, clear = watch(frames[::every], rate_hz=RATE_HZ / every)
        assert [event.details["size_mm"] for event in (first, second)] == pytest.approx([340, 560], rel=0.08)
        assert first.details["whole"] and first.details["lump"] != second.details["lump"]
        last_seen_s = max(count for count, (_, boxes) in enumerate(frames, 1) if len(boxes)) / RATE_HZ
        assert clear.kind == "clear" and 0 < clear.at_s - last_seen_s <= 1.3
    (only, _) = watch(frames, ConveyorSite.model_validate({**MEASURED, "oversize_mm": 450}))
    assert only.details["size_mm"] > 500
    assert "size_px" in watch(frames, DEFAULT_SITE)[0].details


def test_the_dial_moves_a_lumps_alarm_and_at_its_calmest_misses_no_passing_lump():
    frames = drawn(passing(20))
    calmest = Dial(sensitivity=1, confirm_ms=CONVEYOR.dial_limits.max_confirm_ms)
    dials = (Dial(sensitivity=9), DEFAULT_DIAL, Dial(sensitivity=1), calmest)
    events = [watch(frames, DEFAULT_SITE, dial=dial) for dial in dials]
    assert [summary(each) for each in events] == [[("alarm", "lump"), ("clear", "lump")]] * 4
    times_s = [each[0].at_s for each in events]
    assert times_s == sorted(set(times_s))


def test_tuning_loses_no_lump_and_announces_none_again():
    frames = drawn(passing(20))
    alarm, clear = watch(frames, DEFAULT_SITE)
    calmest = Dial(sensitivity=1, confirm_ms=300)
    tuned = watch(frames, DEFAULT_SITE, dial=calmest, tuned_at=round(alarm.at_s * RATE_HZ) + 1)
    assert [event.at_s for event in tuned] == [alarm.at_s, clear.at_s]


def test_a_sites_message_leaves_the_lumps_size():
    alarm, _ = watch(drawn(passing(20)), DEFAULT_SITE)
    message = Site(messages={"lump": "Call the crusher."}).customize(alarm, "lump").message
    assert message == f"On the conveyor: 'lump' of {alarm.details['size_px']} px. Call the crusher."


def test_a_lump_that_stops_is_a_blockage_only_while_the_conveyor_runs():
    lump, blockage = watch(filmed(5, [Arrival(0, 450, stuck_s=9)]))
    assert (blockage.label, blockage.details["lump"]) == ("blockage", lump.details["lump"])
    assert blockage.evidence.captions == [f"blockage {blockage.details['size_mm']} mm"]
    assert summary(watch(filmed(6, [Arrival(0, 450)], halt=(1.2, 9)))) == [("alarm", "lump")]


def test_the_simulator_writes_a_set_that_reads_back_with_only_oversized_lumps(tmp_path):
    write_images(tmp_path, np.random.default_rng(0), shifts=2)
    entries = find_images(tmp_path, "train")
    assert {entry.group for entry in entries} == {"shift000", "shift001"}
    assert 0 < sum(not entry.marks for entry in entries) < len(entries) == 20
    boxes = np.array([mark.box for entry in entries for mark in entry.marks], np.float32) * (2 * (792, 592))
    sizes_mm = Ground(SITE).sizes(boxes[~touches_edge(boxes, (792, 592))])
    assert 280 < sizes_mm.min() < sizes_mm.max() < 700


def test_one_frame_of_a_video_raises_nothing_but_one_photograph_does():
    glitch = drawn([[], [[300, 260, 420, 380]], *[[]] * 30])
    assert watch(glitch) == []
    assert summary(watch(glitch, rate_hz=5, is_still=True)) == [("alarm", "lump"), ("clear", "lump")]


@pytest.mark.parametrize("rate_hz", [5, 25, 100])
def test_smoothing_goes_by_time_whatever_the_frame_rate(rate_hz):
    def seen_for(seconds):
        return watch(
            drawn([[]] + [[[300, 260, 420, 380]]] * round(seconds * rate_hz) + [[]] * rate_hz), rate_hz=rate_hz
        )

    assert seen_for(0.2) == []
    assert summary(seen_for(0.6))[0] == ("alarm", "lump")


def test_a_lump_that_dust_hides_or_that_gets_two_boxes_is_still_one_event():
    boxes = passing(15)
    boxes[25:38] = [[]] * 13
    for each in boxes[42:50]:
        each.append([each[0][0], 262, each[0][0] + 45, 378])
    assert summary(watch(drawn(boxes))) == [("alarm", "lump"), ("clear", "lump")]


def test_a_lump_that_is_never_in_full_view_is_reported_with_what_was_seen():
    alarm, _ = watch(drawn(passing(20, top=0)), DEFAULT_SITE)
    assert not alarm.details["whole"]
    assert "at least 12" in alarm.message


def test_only_the_region_of_interest_and_only_faults_count():
    assert watch(drawn(passing(20, top=20))) == []
    two_classes = MANIFEST.model_copy(update={"labels": ["person", "lump"], "normal": ["person"]})
    assert watch(drawn(passing(20)), manifest=two_classes) == []


def test_time_that_the_monitor_did_not_see_clears_nothing():
    front_end = CONVEYOR.front_end(DEFAULT_SITE)
    judge = CONVEYOR.judge(MANIFEST, DEFAULT_SITE)
    for at_s, boxes in [*((count / 25, [90, 90, 130, 130]) for count in range(9)), (9, [])]:
        scores = perfect_scores(truth_of(boxes), detector=CONVEYOR.detector)
        judge.update(to_q15(scores), front_end.push(Frame(TEXTURE, at_s, may_repeat=True))[0])
    assert judge.found == ["lump"]


def test_a_picture_that_shows_nothing_is_not_judged():
    front_end = CONVEYOR.front_end(SITE)
    stamped = cv2.putText(np.zeros_like(TEXTURE), "2026-12-31 23:59:59", (9, 30), 0, 0.8, (255, 255, 255), 2)
    capped = np.random.default_rng(0).normal(16, 2, TEXTURE.shape).astype(np.uint8)
    frames = [
        (stamped, 0),
        (capped, 0),
        (TEXTURE[:400], 0),
        (TEXTURE[::2, ::2], 0),
        (TEXTURE, 1),
        (TEXTURE, 1.5),
        (TEXTURE, 1.8),
    ]
    causes = [front_end.push(Frame(image, at_s))[0].cause for image, at_s in frames]
    assert causes == ["black", "black", "frame_shape", "", "", "", "frozen"]


def test_the_scale_undoes_the_cameras_angle():
    far_edge = [124, 169, 668, 171]
    near_edge = [64, 449, 728, 451]
    assert Ground(SITE).sizes(np.array([far_edge, near_edge], np.float32)) == pytest.approx([2000, 2000], rel=1e-3)


PX = MEASURED["scale"]["px"]
MM = MEASURED["scale"]["mm"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"oversize_mm": 200}, "below the lumps that the model was taught, so it would miss them; set 293 "),
        ({"scale": {"px": PX, "mm": (np.array(MM) / 1000).tolist()}}, "give the scale in millimetres"),
        ({"scale": {"px": PX, "mm": [MM[0], MM[2], MM[1], MM[3]]}}, "same order"),
        ({"scale": {"px": [*PX[:2], [400, 170], PX[3]], "mm": MM}}, "on one line"),
        ({"scale": None}, "needs a scale"),
        ({"frame_px": None}, "need frame_px"),
        ({"roi": [[0, 0], [900, 400]]}, r"\[900, 0\] is outside frame_px"),
        ({"roi": [[0, 0.2], [1, 0.8]]}, "in pixels"),
        ({"roi": [[0, 150], [792, 150]]}, "no area"),
        ({"roi": [[0, 150], [792, 150], [0, 470], [792, 470]]}, "crosses itself"),
        ({"channel": 1}, "`channel` has no use"),
    ],
)
def test_a_site_that_would_blind_the_monitor_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        table = {"name": "belt", "source": "v4l2:/dev/video0", **MEASURED, **changes}
        bundle = Bundle.create("belt.ewb", MANIFEST, {MODEL: b""})
        validate(MonitorConfig, table, "device.toml").check_fits(bundle)
