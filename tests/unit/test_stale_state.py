"""What is said of a monitor whose last state can no longer be believed."""

import pytest

from edge_app.core.stale_state import stale_fields


def gone_stale(alarm, label):
    state = {"alarm": alarm, "label": label, "confidence": 0.9, "health": "ok", "cause": None}
    return state | stale_fields(alarm, "stalled")


def test_an_active_alarm_is_kept_but_the_monitor_has_failed():
    expected = {"alarm": "active", "label": "leak", "confidence": None, "health": "failure", "cause": "stalled"}
    assert gone_stale("active", "leak") == expected


@pytest.mark.parametrize("alarm", ["normal", "suppressed", "standby", "unknown", "", None, ["active"]])
def test_anything_else_becomes_unknown(alarm):
    expected = {"alarm": "unknown", "label": "unknown", "confidence": None, "health": "failure", "cause": "stalled"}
    assert gone_stale(alarm, "work") == expected
