"""From a detector's scores to one event for each oversized lump, and one more if it sticks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.apps.conveyor.ground import Ground
from edge_app.apps.conveyor.lump_motion import runs_past
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.boxes import areas, centres, intersections, touches_edge
from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import Size, size_of
from edge_app.apps.vision.snapshots import Snapshot
from edge_app.apps.vision.tracks import Track, Tracker
from edge_app.core.events import Event, Payload
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Judge, Window
from edge_app.core.payloads import JsonObject
from firmware.manifest import Q15_ONE, Manifest
from hw.source import Frame, Image

_WAIT_FOR_WHOLE_S = 0.6  # a lump that is still coming into view is given this long to show its size
_SAME_LUMP_SHARE = 0.7  # of the smaller box
# In the lump's own sizes: how far it may rock and still be at rest, and how far it must go to be free again.
_ROCKING = 0.2
_FREED = 0.6
_RESTING_AFTER_S = 0.4
_FLOW_STEP_S = 0.07
_FLOW_GAP_S = 0.6
_FLOW_CHECKS = 2  # the most lumps looked at in one step


class Scene(NamedTuple):
    """What the front end passes on beside the network's input."""

    frame: Frame
    grey: Image  # at the network's scale


@dataclass(eq=False)
class _Lump:
    track: Track
    size: float = 0.0  # the mean while it was in full view; until then, the most that was seen of it
    whole_sightings: int = 0
    waited_s: float = 0.0
    is_oversized: bool = False
    is_announced: bool = False  # false for a second box on a lump that has had its event
    rest_point: complex = math.inf
    rest_s: float = 0.0
    passed_s: float = 0.0  # how long the conveyor has run past it
    is_stuck: bool = False

    def measure(self, size: float, is_cut: bool) -> None:
        if not is_cut:
            self.whole_sightings += 1
            self.size += (size - self.size) / self.whole_sightings
        elif not self.whole_sightings:
            self.size = max(self.size, size)

    def note_rest(self, step_s: float) -> None:
        left, top, right, bottom = self.track.box.tolist()
        centre, size_px = complex(left + right, top + bottom) / 2, max(right - left, bottom - top)
        if abs(centre - self.rest_point) > size_px * (_FREED if self.is_stuck else _ROCKING):
            self.rest_point, self.rest_s, self.passed_s, self.is_stuck = centre, 0.0, 0.0, False
        else:
            self.rest_s += step_s


class LumpJudge(Judge):
    """It finds a fault from the first oversized lump's event until the last one's track has ended."""

    counts_items = True
    settle_s = 2.0

    def __init__(self, detector: Detector, manifest: Manifest, site: ConveyorSite) -> None:
        self._detector, self._manifest, self._site = detector, manifest, site
        self._ground = Ground(site)
        self._ground.check_limit(np.array(detector.settings.taught_boxes, np.float32))
        self._tracker = Tracker(manifest.alarm_rule, manifest.hop_ms / 1000)
        self._lumps: dict[Track, _Lump] = {}
        self._earlier: tuple[float, Image] | None = None  # a time and its frame, while some lump rests
        self._newest: tuple[Image, Size] | None = None
        self.faults = [*manifest.faults, BLOCKAGE]
        self.found: list[str] = []

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        scene: Scene = window.scene
        rule, frame_px = self._manifest.alarm_rule, self._site.frame_px or size_of(scene.frame.image)
        self._newest = scene.frame.image, frame_px
        found = self._detector.decode(scores_q15, frame_px, rule.off_q15, one_class_each=True)
        seen = self._tracker.update(found, window.at_s, scene.frame.is_still)
        self._lumps = {track: self._lumps.get(track) or _Lump(track) for track in self._tracker.tracks}
        if seen:
            sizes, cuts = self._ground.sizes(found.boxes).tolist(), touches_edge(found.boxes, frame_px).tolist()
            for track, size, is_cut in zip(seen, sizes, cuts, strict=True):
                if track in self._lumps:
                    self._lumps[track].measure(size, is_cut)
        news = [(lump, self._label(lump)) for lump in self._newly_oversized(scene.frame.is_still)]
        news += [(lump, BLOCKAGE) for lump in self._newly_stuck(scene.grey, frame_px, window.at_s)]
        before, standing = self.found, self._oversized()
        stuck = [BLOCKAGE] if any(lump.is_stuck for lump in standing) else []
        self.found = list(dict.fromkeys([*stuck, *map(self._label, standing)]))
        if before and not standing:
            return [Event("clear", window.at_s, f"No more '{before[0]}' in view.", before[0], 0.0)]
        snapshot = self._snapshot(scene.frame.image, frame_px) if news else None
        return [self._alarm(lump, label, window.at_s, snapshot) for lump, label in news]

    def alarms(self, at_s: float) -> list[Event]:
        lumps = [lump for lump in self._oversized() if lump.is_announced]
        snapshot = self._snapshot(*self._newest) if lumps and self._newest else None
        return [self._alarm(lump, BLOCKAGE if lump.is_stuck else self._label(lump), at_s, snapshot) for lump in lumps]

    def leader(self) -> tuple[str, float | None]:
        if not self.found:
            return "normal", None
        return self.found[0], round(max(lump.track.score_q15 for lump in self._oversized()) / Q15_ONE, 3)

    def label_scores_q15(self, scores_q15: Q15) -> Q15:
        return self._detector.best_scores_q15(scores_q15)

    def smoothed_score_q15(self) -> tuple[str, int]:
        """That of the surest lump whose label, size and place allow an alarm."""
        candidates = [lump for lump in self._lumps.values() if lump.is_oversized or self._could_alarm(lump)]
        if not candidates:
            return self.faults[0], 0
        surest = max(candidates, key=lambda lump: lump.track.score_q15)
        return self._label(surest), surest.track.score_q15

    def view(self) -> JsonObject:
        return {"lumps": self._shown_lumps(), "roi": self._site.roi}

    def _shown_lumps(self) -> list[Payload]:
        return [
            {
                "lump": lump.track.number,
                "label": self._label(lump),
                "box": lump.track.box.tolist(),
                "caption": self._caption(lump),
                "is_oversized": lump.is_oversized,
            }
            for lump in self._lumps.values()
            if lump.is_oversized or lump.track.score_q15 >= self._manifest.alarm_rule.on_q15
        ]

    def _oversized(self) -> list[_Lump]:
        return [lump for lump in self._lumps.values() if lump.is_oversized]

    def _label(self, lump: _Lump) -> str:
        return self._manifest.labels[lump.track.kind]

    def _newly_oversized(self, is_still: bool) -> list[_Lump]:
        fresh = []
        for lump in self._lumps.values():
            if lump.is_oversized or not self._counts(lump):
                continue
            lump.waited_s += self._tracker.step_s
            is_leaving = lump.track.unseen_s > 0 and lump.track.score_q15 < self._manifest.alarm_rule.on_q15
            if is_still or lump.whole_sightings > 1 or lump.waited_s >= _WAIT_FOR_WHOLE_S or is_leaving:
                fresh.append(lump)
        if not fresh:
            return []
        lumps = [*self._oversized(), *fresh]
        boxes = np.array([lump.track.box for lump in lumps])
        is_same = intersections(boxes, boxes) > _SAME_LUMP_SHARE * np.minimum(areas(boxes)[:, None], areas(boxes))
        for lump, same_as_earlier in zip(fresh, np.tril(is_same, -1)[-len(fresh) :], strict=True):
            lump.is_oversized, lump.is_announced = True, not same_as_earlier.any()
        return [lump for lump in fresh if lump.is_announced]

    def _counts(self, lump: _Lump) -> bool:
        """Once a lump has counted, it need not stay confident or in the region while it waits to be measured."""
        is_sure = lump.track.score_q15 >= self._manifest.alarm_rule.on_q15
        return (lump.waited_s > 0 or is_sure) and self._could_alarm(lump)

    def _could_alarm(self, lump: _Lump) -> bool:
        """Whether all but its score would let it count."""
        if lump.size < (self._site.oversize_mm or 0) or self._label(lump) in self._manifest.normal:
            return False
        return lump.waited_s > 0 or self._ground.contains(centres(lump.track.box))

    def _newly_stuck(self, grey: Image, frame_px: Size, at_s: float) -> list[_Lump]:
        lumps = self._oversized()
        for lump in lumps:
            if not lump.track.unseen_s:
                lump.note_rest(self._tracker.step_s)
        resting = [lump for lump in lumps if lump.rest_s >= _RESTING_AFTER_S]
        # Whatever piles up behind a stuck lump is part of the same blockage.
        if not resting or any(lump.is_stuck for lump in lumps):
            self._earlier = None
            return []
        if self._earlier and 0 <= at_s - self._earlier[0] < _FLOW_STEP_S:
            return []
        earlier, self._earlier = self._earlier, (at_s, grey)
        if earlier is None or earlier[1].shape != grey.shape or not 0 < (elapsed_s := at_s - earlier[0]) < _FLOW_GAP_S:
            return []
        shrink = np.float32(grey.shape[1] / frame_px[0])
        for lump in sorted(resting, key=lambda lump: -lump.size)[:_FLOW_CHECKS]:
            runs = runs_past(
                lump.track.box * shrink,
                earlier[1],
                self._earlier[1],
                elapsed_s,
                lambda at: self._ground.contains(at / shrink),
            )
            lump.passed_s = max(0.0, lump.passed_s + (elapsed_s if runs else -elapsed_s / 2))
            if lump.passed_s >= self._site.blockage_s:
                lump.is_stuck = True
                return [lump]
        return []

    def _size_text(self, lump: _Lump) -> str:
        return f"{'' if lump.whole_sightings else 'at least '}{lump.size:.0f} {self._ground.unit}"

    def _alarm(self, lump: _Lump, label: str, at_s: float, snapshot: Snapshot | None) -> Event:
        subject = f"'{self._label(lump)}' of {self._size_text(lump)}"
        message = (
            f"Blockage: {subject} is stuck while the conveyor runs. Stop the conveyor and free it."
            if label == BLOCKAGE
            else f"On the conveyor: {subject}. Break it up or take it off."
        )
        details: JsonObject = {
            "lump": lump.track.number,
            f"size_{self._ground.unit}": round(lump.size),
            "whole": lump.whole_sightings > 0,
            "box": [round(edge) for edge in lump.track.box.tolist()],
        }
        confidence = round(lump.track.score_q15 / Q15_ONE, 3)
        return Event("alarm", at_s, message, label, confidence, details=details, evidence=snapshot)

    def _snapshot(self, image: Image, frame_px: Size) -> Snapshot:
        lumps = self._oversized()
        boxes, captions = [lump.track.box.tolist() for lump in lumps], list(map(self._caption, lumps))
        return Snapshot(image, frame_px, boxes, captions, self._site.roi, self._shown_lumps())

    def _caption(self, lump: _Lump) -> str:
        return f"{BLOCKAGE if lump.is_stuck else self._label(lump)} {self._size_text(lump)}"
