"""A new model's trial period."""

from edge_app.service.updates.probation import Probation


def test_time_without_decisions_is_no_probation():
    probation = Probation(10, None)
    decisions = [5, 5, 5, 5, 6]
    metrics = [
        {"uptime_s": 100 + 5 * at, "decisions": each, "missed_deadlines": 0} for at, each in enumerate(decisions)
    ]
    assert list(map(probation.verdict, metrics)) == [None, None, None, None, "passed"]
