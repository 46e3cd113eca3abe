"""The lines with which `replay` ends, and with which its report begins."""

from edge_app.offline.replay_log import MonitorLog, ReplayLog
from edgewarden.units import by_name, counted, duration

_TOLD_APART = ("alarm", "clear", "health")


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
        unjudged = [recording for recording in played if recording.peak is None]
        if unjudged:
            line += f". Nothing could be judged in {len(unjudged):,}, such as {unjudged[0].path}"
    if log.unreadable:
        line += f". {counted(len(log.unreadable), 'file')} could not be read"
    return f"{line}."


def describe_monitor(monitor: MonitorLog) -> list[str]:
    lines = [_describe_alarms(monitor)]
    troubles = [f"{name} for {duration(each.total_s)}" for name, each in monitor.health_lanes.stretches.items()]
    if troubles:
        lines.append(f"Health was {', and '.join(troubles)}.")
    others = {kind: count for kind, count in monitor.kinds.items() if kind not in _TOLD_APART}
    if others:
        lines.append(f"Other events: {by_name(others)}.")
    return lines


def _describe_alarms(monitor: MonitorLog) -> str:
    near_misses = counted(monitor.near_misses, "near miss", "near misses") if monitor.near_misses else "no near miss"
    if monitor.alarms:
        return f"{counted(monitor.alarms.total(), 'alarm')} ({by_name(monitor.alarms)}), and {near_misses}."
    if monitor.peak is None:
        return "Nothing could be judged, so the lack of alarms says nothing."
    return (
        f"No alarm, and {near_misses}. "
        f"The score reached {monitor.peak:.2f}, and the threshold is {monitor.on_threshold:.2f}."
    )
