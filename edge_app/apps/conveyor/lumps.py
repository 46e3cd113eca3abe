"""From a detector's scores to one event for each oversized lump, and one more if it sticks."""

from typing import NamedTuple

import numpy as np

from edge_app.apps.conveyor.blockage import BlockageCheck
from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.apps.conveyor.ground import Ground
from edge_app.apps.conveyor.lump_reports import LumpReports
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.conveyor.tracked_lump import Lump
from edge_app.apps.vision.boxes import areas, centres, intersections, touches_edge
from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import Size, size_of
from edge_app.apps.vision.tracks import Track, Tracker
from edge_app.core.events import Event
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Judge, Window
from edge_app.core.past_alarms import CONFIRM_SLACK_S
from edge_app.core.payloads import JsonObject
from firmware.manifest import Q15_ONE, AlarmRule, Manifest
from hw.source import Frame, Image

_WAIT_FOR_WHOLE_S = 0.6  # a lump that is still coming into view is given this long to show its size
_SAME_LUMP_SHARE = 0.7  # of the smaller box


class Scene(NamedTuple):
    """What the front end passes on beside the network's input."""

    frame: Frame
    grey: Image  # at the network's scale


class LumpJudge(Judge):
    """Tracks and measures lumps, and raises an alarm for each that is oversized or stuck.

    It finds a fault from the first oversized lump's event until the last one's track has ended.
    """

    counts_items = True
    is_tunable = True
    settle_s = 2.0

    def __init__(self, detector: Detector, manifest: Manifest, site: ConveyorSite) -> None:
        self._detector = detector
        self._manifest = manifest
        self._rule = manifest.alarm_rule
        self._site = site
        self._ground = Ground(site)
        self._ground.check_limit(np.array(detector.settings.taught_boxes, np.float32))
        self._tracker = Tracker(manifest.alarm_rule, manifest.hop_ms / 1000)
        self._lumps: dict[Track, Lump] = {}
        self._blockage = BlockageCheck(self._ground, site.blockage_s)
        self._reports = LumpReports(manifest, site, self._ground.unit)
        self._newest: tuple[Image, Size] | None = None
        self.faults = [*manifest.faults, BLOCKAGE]
        self.found: list[str] = []

    def tune(self, rule: AlarmRule) -> None:
        self._rule = rule
        self._tracker.tune(rule)
        self._reports.on_q15 = rule.on_q15

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        scene: Scene = window.scene
        frame_px = self._site.frame_px or size_of(scene.frame.image)
        self._newest = scene.frame.image, frame_px
        detections = self._detector.decode(scores_q15, frame_px, self._rule.off_q15, one_class_each=True)
        seen = self._tracker.update(detections, window.at_s, scene.frame.is_still)
        self._lumps = {track: self._lumps.get(track) or Lump(track) for track in self._tracker.tracks}
        if seen:
            sizes = self._ground.sizes(detections.boxes).tolist()
            cuts = touches_edge(detections.boxes, frame_px).tolist()
            for track, size, is_cut in zip(seen, sizes, cuts, strict=True):
                if track in self._lumps:
                    self._lumps[track].measure(size, is_cut)

        to_announce = [(lump, self._reports.label(lump)) for lump in self._newly_oversized(scene.frame.is_still)]
        oversized = self._oversized()
        stuck = self._blockage.newly_stuck(oversized, scene.grey, frame_px, window.at_s, self._tracker.step_s)
        if stuck:
            to_announce.append((stuck, BLOCKAGE))

        found_before = self.found
        labels = [self._reports.label(lump) for lump in oversized]
        if any(lump.is_stuck for lump in oversized):
            labels.insert(0, BLOCKAGE)
        self.found = list(dict.fromkeys(labels))
        if found_before and not oversized:
            return [Event("clear", window.at_s, f"No more '{found_before[0]}' in view.", found_before[0], 0.0)]
        if not to_announce:
            return []
        snapshot = self._reports.snapshot(self._lumps.values(), scene.frame.image, frame_px)
        return [self._reports.alarm(lump, label, window.at_s, snapshot) for lump, label in to_announce]

    def alarms(self, at_s: float) -> list[Event]:
        announced = [lump for lump in self._oversized() if lump.is_announced]
        snapshot = None
        if announced and self._newest:
            snapshot = self._reports.snapshot(self._lumps.values(), *self._newest)
        alarms = []
        for lump in announced:
            label = BLOCKAGE if lump.is_stuck else self._reports.label(lump)
            alarms.append(self._reports.alarm(lump, label, at_s, snapshot))
        return alarms

    def leader(self) -> tuple[str, float | None]:
        if not self.found:
            return "normal", None
        best_q15 = max(lump.track.score_q15 for lump in self._oversized())
        return self.found[0], round(best_q15 / Q15_ONE, 3)

    def label_scores_q15(self, scores_q15: Q15) -> Q15:
        return self._detector.best_scores_q15(scores_q15)

    def smoothed_score_q15(self) -> tuple[str, int]:
        """The label and score of the surest lump whose label, size and place allow an alarm."""
        candidates = self._candidates()
        if not candidates:
            return self.faults[0], 0
        surest = max(candidates, key=lambda lump: lump.track.score_q15)
        return self._reports.label(surest), surest.track.score_q15

    def item_scores_q15(self) -> dict[int, int]:
        return {lump.track.number: lump.track.score_q15 for lump in self._candidates()}

    def view(self) -> JsonObject:
        return {"lumps": self._reports.listed(self._lumps.values()), "roi": self._site.roi}

    def _candidates(self) -> list[Lump]:
        return [lump for lump in self._lumps.values() if lump.is_oversized or self._could_alarm(lump)]

    def _oversized(self) -> list[Lump]:
        return [lump for lump in self._lumps.values() if lump.is_oversized]

    def _newly_oversized(self, is_still: bool) -> list[Lump]:
        fresh = []
        for lump in self._lumps.values():
            if lump.is_oversized or not self._counts(lump, is_still):
                continue
            lump.waited_s += self._tracker.step_s
            is_leaving = lump.track.unseen_s > 0 and lump.track.score_q15 < self._rule.on_q15
            if is_still or lump.whole_sightings > 1 or lump.waited_s >= _WAIT_FOR_WHOLE_S or is_leaving:
                fresh.append(lump)
        if not fresh:
            return []
        lumps = [*self._oversized(), *fresh]
        boxes = np.array([lump.track.box for lump in lumps])
        is_same = intersections(boxes, boxes) > _SAME_LUMP_SHARE * np.minimum(areas(boxes)[:, None], areas(boxes))
        for lump, same_as_earlier in zip(fresh, np.tril(is_same, -1)[-len(fresh) :], strict=True):
            lump.is_oversized = True
            lump.is_announced = not same_as_earlier.any()
        return [lump for lump in fresh if lump.is_announced]

    def _counts(self, lump: Lump, is_still: bool) -> bool:
        """Once a lump has counted, it need not stay confident or in the region while it waits to be measured."""
        if lump.waited_s > 0:
            return self._could_alarm(lump)
        if lump.track.score_q15 < self._rule.on_q15 or not self._could_alarm(lump):
            return False
        lump.note_sure(self._tracker.step_s)
        return is_still or (lump.sure_s or 0.0) >= self._rule.confirm_ms / 1000 - CONFIRM_SLACK_S

    def _could_alarm(self, lump: Lump) -> bool:
        """Whether all but its score would let it count."""
        if lump.size < (self._site.oversize_mm or 0) or self._reports.label(lump) in self._manifest.normal:
            return False
        return lump.waited_s > 0 or self._ground.contains(centres(lump.track.box))
