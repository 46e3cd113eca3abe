"""Follows boxes from frame to frame."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import MAX_DETECTIONS, Boxes, Detections, areas, centres
from edge_app.core.ewma import smooth
from firmware.manifest import Q15_ONE, AlarmRule

# How far from where it was expected a box may turn up, in its own sizes.
_REACH = 0.8
_FIRST_REACH = 1.5  # while its speed is not known
_GROWTH = 2.5  # and how much larger or smaller
_LONGEST_STEP_S = 0.25  # time that the monitor did not see never ends a track
_MOST_ALPHA_OF_ON = 0.8  # so that no single frame, however sure, raises the alarm


@dataclass(eq=False)
class Track:
    """One object, followed over successive frames."""

    number: int
    box: Boxes  # where it is now, seen or not
    velocity_px_per_s: NDArray[np.float32]
    score_q15: int = 0  # smoothed
    sightings: int = 0
    unseen_s: float = 0.0
    faint_s: float = 0.0  # time below the off-threshold
    votes: Counter[int] = field(default_factory=Counter)

    @property
    def kind(self) -> int:
        """The class that it has scored most for."""
        return max(self.votes, key=self.votes.__getitem__)


class Tracker:
    """Matches each frame's detections to tracks, smooths their scores, and ends those that have faded."""

    def __init__(self, rule: AlarmRule, hop_s: float) -> None:
        self._rule = rule
        self._hop_s = hop_s
        self._numbers = count(1)
        self._at_s: float | None = None
        self.tracks: list[Track] = []
        self.step_s = 0.0  # since the previous frame, as far as it counts as watched

    def tune(self, rule: AlarmRule) -> None:
        self._rule = rule

    def update(self, found: Detections, at_s: float, is_still: bool) -> list[Track]:
        """Returns the track of each detection."""
        elapsed_s = self._hop_s if self._at_s is None else max(0.0, at_s - self._at_s)
        self._at_s = at_s
        self.step_s = min(elapsed_s, _LONGEST_STEP_S)
        if not self.tracks and not len(found.boxes):
            return []
        for track in self.tracks:
            track.box = track.box + elapsed_s * track.velocity_px_per_s[[0, 1, 0, 1]]
            track.unseen_s += elapsed_s
        matched = self._match(found.boxes)
        drift = self._drift() if len(matched) < len(found.boxes) else np.zeros(2, np.float32)
        seen = []
        scores_q15 = {}
        detections = zip(found.boxes, found.scores_q15.tolist(), found.classes.tolist(), strict=True)
        for index, (box, score_q15, kind) in enumerate(detections):
            track = matched.get(index) or Track(next(self._numbers), box, drift)
            if track.unseen_s:
                error_px_per_s = centres(box - track.box) / max(track.unseen_s, 0.02)
                track.velocity_px_per_s = track.velocity_px_per_s + error_px_per_s / min(track.sightings, 3)
            track.box = box
            track.unseen_s = 0.0
            track.sightings += 1
            track.votes[kind] += score_q15
            scores_q15[track] = score_q15
            seen.append(track)
        self.tracks += [track for track in seen if track.sightings == 1]
        alpha_q15 = Q15_ONE if is_still else self._alpha_q15()
        self._smooth([scores_q15.get(track, 0) for track in self.tracks], alpha_q15)
        return seen

    def _match(self, boxes: Boxes) -> dict[int, Track]:
        """The track for each box that has one, by the box's index. The likeliest pairs are made first."""
        if not self.tracks or not len(boxes):
            return {}
        expected = np.array([track.box for track in self.tracks])
        is_new = np.array([track.sightings == 1 for track in self.tracks])[:, None]
        track_sizes_px = np.sqrt(areas(expected))[:, None]
        box_sizes_px = np.sqrt(areas(boxes))
        track_centres = centres(expected).T
        box_centres = centres(boxes).T
        offset_px = np.hypot(track_centres[0, :, None] - box_centres[0], track_centres[1, :, None] - box_centres[1])
        distance = offset_px / np.maximum(track_sizes_px, box_sizes_px)
        growth = np.maximum(track_sizes_px / box_sizes_px, box_sizes_px / track_sizes_px)
        reach = np.where(is_new, _FIRST_REACH, _REACH)
        rows, columns = np.nonzero((distance < reach) & (growth < _GROWTH))
        costs = distance[rows, columns] + 0.5 * growth[rows, columns] + 0.3 * is_new[rows, 0]
        order = np.argsort(costs)
        matched: dict[int, Track] = {}
        taken = set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in taken and column not in matched:
                matched[column] = self.tracks[row]
                taken.add(row)
        return matched

    def _drift(self) -> NDArray[np.float32]:
        """The velocity for a new track: a new object most likely moves as the others do."""
        velocities = [track.velocity_px_per_s for track in self.tracks if track.sightings > 2]
        return np.median(velocities, axis=0) if velocities else np.zeros(2, np.float32)

    def _alpha_q15(self) -> int:
        """The rule's alpha is for one hop. Frames close together repeat each other's mistakes, so each counts less."""
        kept = (1 - self._rule.alpha_q15 / Q15_ONE) ** (self.step_s / self._hop_s)
        return round(min(Q15_ONE * (1 - kept), _MOST_ALPHA_OF_ON * self._rule.on_q15))

    def _smooth(self, scores_q15: list[int], alpha_q15: int) -> None:
        """Smooth each track's confidence, and end those that have stayed faint for the hold time."""
        states = np.array([track.score_q15 for track in self.tracks], np.int32)
        smoothed = smooth(states, np.array(scores_q15, np.int32), alpha_q15).tolist()
        for track, score_q15, newest_q15 in zip(self.tracks, smoothed, scores_q15, strict=True):
            track.score_q15 = score_q15
            if max(score_q15, newest_q15) >= self._rule.off_q15:
                track.faint_s = 0.0
            else:
                track.faint_s += self.step_s
        self.tracks = [track for track in self.tracks if track.faint_s <= self._rule.hold_ms / 1000]
        if len(self.tracks) > MAX_DETECTIONS:
            self.tracks = sorted(self.tracks, key=lambda track: -track.score_q15)[:MAX_DETECTIONS]
