"""Fills in the report's template. The template escapes every value but this package's own style and script."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import groupby

from bottle import SimpleTemplate

from edge_app.offline.near_misses import NEAR_SHARE
from edge_app.offline.replay_log import RecordingLog, ReplayLog
from edge_app.offline.thinning import Point, Stretches
from edgewarden.report.summary import describe_input, describe_monitor

_MOST_FILES = 500
_MOST_BOUNDARIES = 100  # more would hide the curve


def render_report(log: ReplayLog, judged_by: Sequence[str], input_name: str) -> bytes:
    """`judged_by` has a sentence on the model and one on the baseline, as far as there are any."""
    folder = files(__package__)
    script = folder.joinpath("zoom.js").read_text(encoding="utf-8")
    played = [recording for recording in log.recordings if recording.duration_s]
    page: str = SimpleTemplate(folder.joinpath("page.html").read_text(encoding="utf-8")).render(
        style=folder.joinpath("page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        log=log,
        judged_by=judged_by,
        input_name=input_name,
        near_share=NEAR_SHARE,
        played=played,
        listed_recordings=_most_notable(played),
        boundaries=_boundary_path(played),
        most_unreadable=_MOST_FILES,
        describe_input=describe_input,
        describe_monitor=describe_monitor,
        clock=_clock,
        curve_path=_curve_path,
        distance_height=_distance_height,
        lane_path=_lane_path,
    )
    return page.encode(errors="backslashreplace")  # a file's name need not be valid UTF-8


def _most_notable(recordings: list[RecordingLog]) -> list[RecordingLog]:
    """All of them in their order, or if they are too many, those with alarms and the highest scores."""
    ranked = sorted(
        recordings,
        key=lambda each: (each.alarms > 0, not each.is_judged, each.peak or 0, each.peak_distance or 0),
        reverse=True,
    )
    return sorted(ranked[:_MOST_FILES], key=lambda each: each.start_s)


def _clock(seconds: float) -> str:
    """For example 1:02:03.45."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def _distance_height(distance: float) -> float:
    """From 0 to 1. A distance has no upper bound, and the default limit lies halfway up."""
    return distance / (distance + 1)


# In these SVG paths, x is seconds on the time line, and y runs from 0 at the top to 100.


def _curve_path(points: Iterable[Point]) -> str:
    """A run of one point becomes a line of no length, which shows as a dot."""
    runs = []
    for _, run in groupby(points, lambda point: point.run):
        corners = " ".join(f"{point.at_s:.3f},{100 * (1 - point.score):.1f}" for point in run)
        runs.append(f"M{corners}h0")
    return "".join(runs)


def _lane_path(stretches: Stretches) -> str:
    return "".join(f"M{start_s:.3f},0H{end_s:.3f}V100H{start_s:.3f}Z" for start_s, end_s in stretches.spans_s)


def _boundary_path(recordings: list[RecordingLog]) -> str:
    if len(recordings) > _MOST_BOUNDARIES:
        return ""
    return "".join(f"M{recording.start_s:.3f},0V100" for recording in recordings[1:])
