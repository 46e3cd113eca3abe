"""Picks from a list of events those that a test is about."""


def of_alarms(events):
    return [event.kind for event in events if event.kind != "health"]
