"""Picks from a monitor's events those that a test is about.

A running device reports `missed_deadlines` whenever its host is busy, and the rigs pass that on as it is. So a test of
a running device asserts the exact order of everything but warnings, and says by itself which warnings it allows.
"""


def kinds_besides_health(events):
    """The kinds of `Event` objects, as a `Monitor` gives them."""
    return [event.kind for event in events if event.kind != "health"]


def besides_health(payloads):
    return [payload for payload in payloads if payload["kind"] != "health"]


def with_failures(payloads):
    """The events, with only those of health that say that monitoring has stopped."""
    return [payload for payload in payloads if payload["kind"] != "health" or payload["status"] == "failure"]


def warning_causes(payloads):
    """The causes of the health events and states under which monitoring goes on."""
    warnings = ("out_of_spec", "maintenance")
    return {payload["cause"] for payload in payloads if payload.get("health", payload.get("status")) in warnings}
