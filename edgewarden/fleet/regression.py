"""Whether monitors do far worse with a new model than with their earlier ones."""

from collections.abc import Iterable

from edge_app.service.updates.probation import AlarmStats
from edgewarden.fleet.reports import MonitorReport

# Far worse is beyond three times as much as before, and beyond what chance or one real fault would add.
_FACTOR = 3
_SPARE_ALARMS = 2
_SPARE_S = 10.0


def regression(monitors: Iterable[MonitorReport]) -> str:
    """In which way these monitors together do far worse. Empty if they do not."""
    seen = AlarmStats()
    expected = AlarmStats()
    for monitor in monitors:
        before = monitor.before
        since = monitor.since
        if not before.seconds:  # it has been restarted, and has nothing to compare with
            continue
        seen.seconds += since.seconds
        seen.alarms += since.alarms
        seen.alarmed_s += since.alarmed_s
        seen.unwell_s += since.unwell_s
        # One more than was seen, since a short quiet stretch does not show that alarms never came.
        expected.alarms += (before.alarms + 1) * since.seconds / before.seconds
        expected.alarmed_s += before.alarmed_s * since.seconds / before.seconds
        expected.unwell_s += before.unwell_s * since.seconds / before.seconds
    if seen.alarms > _FACTOR * expected.alarms + _SPARE_ALARMS:
        return f"{seen.alarms:.0f} alarms in {seen.seconds:.0f} s, against about {expected.alarms:.1f} before"
    for state, seen_s, expected_s in (
        ("in alarm", seen.alarmed_s, expected.alarmed_s),
        ("in bad health", seen.unwell_s, expected.unwell_s),
    ):
        if seen_s > _FACTOR * expected_s + _SPARE_S:
            return f"{state} for {seen_s:.0f} s of {seen.seconds:.0f}, against about {expected_s:.0f} before"
    return ""
