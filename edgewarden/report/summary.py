"""The lines with which `replay` ends, and with which its report begins."""

from edge_app.offline.replay import QUICKEST_ALARM_S
from edge_app.offline.replay_log import TREND_KINDS, DistanceLog, MonitorLog, ReplayLog
from edgewarden.units import by_name, counted, duration

_TOLD_APART = ("alarm", "clear", "health", *TREND_KINDS)


def describe_replay(log: ReplayLog) -> list[str]:
    lines = [describe_input(log)]
    for name, monitor in log.monitors.items():
        lines += [f"{name}: {line}" for line in describe_monitor(monitor)]
    return lines


def describe_input(log: ReplayLog) -> str:
    played = [recording for recording in log.recordings if recording.duration_s]
    line = f"Replayed {duration(log.duration_s)}"
    if len(log.recordings) > 1:
        alarmed = [recording for recording in played if recording.alarms]
        line += f" in {counted(len(played), 'recording')}, {len(alarmed):,} with an alarm"
        unjudged = [recording for recording in played if not recording.is_judged]
        if unjudged:
            line += f". Nothing could be judged in {len(unjudged):,}, such as {unjudged[0].path}"
    brief = [recording for recording in played if recording.duration_s < QUICKEST_ALARM_S]
    if brief and any(monitor.distances for monitor in log.monitors.values()):
        line += f". A baseline needs about {QUICKEST_ALARM_S:g} s to alarm, and "
        line += f"{len(brief):,} had less" if len(played) > 1 else "this is less"
    if log.unreadable:
        line += f". {counted(len(log.unreadable), 'file')} could not be read"
    return f"{line}."


def describe_monitor(monitor: MonitorLog) -> list[str]:
    lines = [_describe_alarms(monitor)]
    if monitor.distances:
        lines += _describe_distances(monitor.distances)
    if monitor.kinds["worse"]:
        times = counted(monitor.kinds["worse"], "time")
        lines.append(f"A standing fault grew worse {times}, by up to {monitor.most_grown_db:.0f} dB.")
    if monitor.kinds["drift"]:
        lines.append(f"A drift from the baseline was reported {counted(monitor.kinds['drift'], 'time')}.")
    troubles = [f"{name} for {duration(each.total_s)}" for name, each in monitor.health_lanes.stretches.items()]
    if troubles:
        lines.append(f"Health was {', and '.join(troubles)}.")
    others = {kind: count for kind, count in monitor.kinds.items() if kind not in _TOLD_APART}
    if others:
        lines.append(f"Other events: {by_name(others)}.")
    return lines


def _describe_alarms(monitor: MonitorLog) -> str:
    scores = monitor.scores
    near_misses = ""
    if scores:
        count = counted(scores.near_misses, "near miss", "near misses") if scores.near_misses else "no near miss"
        near_misses = f", and {count}"
    if monitor.alarms:
        return f"{counted(monitor.alarms.total(), 'alarm')} ({by_name(monitor.alarms)}){near_misses}."
    if scores and scores.peak is not None:
        reached = f"The score reached {scores.peak:.2f}, and the threshold is {scores.on_threshold:.2f}."
        return f"No alarm{near_misses}. {reached}"
    if monitor.distances and (monitor.distances.judged_s or monitor.distances.rest.total_s):
        return "No alarm."
    return "Nothing could be judged, so the lack of alarms says nothing."


def _describe_distances(distances: DistanceLog) -> list[str]:
    lines = []
    if distances.peak is not None:
        line = f"The distance from the baseline reached {distances.peak:.2f}, and the limit is {distances.limit:.2f}."
        if distances.beyond_limit_s:
            line += f" It lay beyond that for {duration(distances.beyond_limit_s)} of {duration(distances.judged_s)}."
        lines.append(line)
    if distances.rest.total_s:
        lines.append(f"The machine was at rest for {duration(distances.rest.total_s)}.")
    return lines
