"""Which of a device's sensors hears a fault best."""

from types import SimpleNamespace

from edge_app.core.events import Event
from edge_app.core.neighbours import located

ALARM = Event("alarm", 1.0, "A leak.", "reheater", 0.9)


def monitor_finding(label, strength_db, is_deciding=True):
    judge = SimpleNamespace(
        faults=["reheater", "superheater"],
        fault_noun="leak",
        leader=lambda: (label, 0.9),
    )
    pipeline = SimpleNamespace(judge=judge)
    return SimpleNamespace(
        pipeline=pipeline,
        running_pipeline=pipeline,
        is_deciding=is_deciding,
        strength_db=lambda asked: strength_db if asked == label else None,
    )


def test_a_failed_sensor_has_no_say():
    monitors = {
        "a": monitor_finding("reheater", 3),
        "b": monitor_finding("reheater", 9),
        "dead": monitor_finding("reheater", 20, False),
    }
    assert located(ALARM, "a", monitors).details == {"best_sensor": "b", "heard_db": {"b": 9, "a": 3}}


def test_another_kind_is_mentioned_only_if_it_is_heard_more_strongly():
    def message(label, strength_db):
        return located(
            ALARM, "a", {"a": monitor_finding("reheater", 3), "b": monitor_finding(label, strength_db)}
        ).message

    assert message("superheater", 9).endswith("'b' hears 'superheater' more strongly, which may be the same leak.")
    assert message("superheater", 2) == message("no_leak", 9) == "Sensor 'a': A leak."
