"""The order in which a rollout offers a model, and when it stops."""

import pytest

from edge_app.service.updates.probation import AlarmStats
from edgewarden.fleet.regression import regression
from edgewarden.fleet.reports import MonitorReport, Report
from edgewarden.fleet.rollout import Rollout, RolloutOptions
from tests.support.tiny_bundle import MANIFEST


class FakeBrokerClient:
    """Devices whose reports the test writes."""

    def __init__(self, devices):
        self.statuses = {device: {"status": "online", "health": "ok"} for device in devices}
        self.reports = {}
        self.sent = []
        for device in devices:
            self.says(device, 0, model="0")

    def says(self, device, sequence=1, model="1", stage="running", commands=(), **more):
        monitor = MonitorReport(application="scalpel", model=model, stage=stage, **more)
        self.reports[device] = Report(sequence=sequence, commands=commands, monitors={"m": monitor})

    def is_online(self, device):
        return self.statuses[device]["status"] == "online"

    def store(self, data):
        pass

    def send(self, device, _subject, command, **_):
        self.sent.append((device, command))
        return 1


def test_the_rest_wait_for_the_first_and_a_revert_withdraws_every_open_offer():
    client = FakeBrokerClient("abcdef")
    client.statuses["a"]["status"] = "offline"
    client.statuses["b"]["health"] = "failure"
    rollout = Rollout(client, b"", MANIFEST, "abcdef", RolloutOptions("*", 2, False, False))

    def sent():
        client.sent.clear()
        rollout.advance()
        return "".join(device for device, _ in client.sent)

    assert sent() == "cd"
    client.says("c", model="0", commands=[{"sequence": 1, "stage": "refused"}])
    client.says("d", stage="probation")
    assert sent() == "e"
    client.says("e")
    assert sent() == ""
    client.says("d")
    assert sent() == "abf"
    client.says("f", model="0", reverted={"model": "1", "cause": "it crashed"})
    assert (sent(), client.sent[0][1]) == ("ab", "rollback")
    assert rollout.stopped_by == "f went back to its earlier model, since it crashed"


@pytest.mark.parametrize(
    ("before", "since", "cause"),
    [
        ({"alarms": 0}, {"alarms": 2}, ""),
        ({"alarms": 0}, {"alarms": 3}, "3 alarms"),
        ({"alarms": 1440, "alarmed_s": 2000}, {"alarms": 20, "alarmed_s": 40}, ""),
        ({"alarms": 1440}, {"alarms": 40}, "40 alarms"),
        ({}, {"alarms": 1, "alarmed_s": 60}, "in alarm"),
        ({}, {"unwell_s": 60}, "in bad health"),
        ({"unwell_s": 40_000}, {"unwell_s": 600}, ""),
    ],
)
def test_far_more_is_measured_against_the_day_before(before, since, cause):
    alarm_stats = {"before": AlarmStats(seconds=86_400, **before), "since": AlarmStats(seconds=600, **since)}
    found = regression([MonitorReport(application="", model="", stage="probation", **alarm_stats)])
    assert found.startswith(cause)
    assert bool(found) == bool(cause)
