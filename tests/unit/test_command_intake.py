"""The checks on commands, whichever output they come through."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.ipc.commands import Acknowledge, Suppress
from edge_app.service.command_intake import MAX_PER_SECOND, CommandIntake, RefusedError
from tests.support.device_configs import DEVICE


def outcome(intake, message, is_retained=False):
    """The command, or the error."""
    try:
        return intake.check(message, is_retained)
    except RefusedError as error:
        return error


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"suppress", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 2000, "not JSON"),
        (b"[]", "not a JSON object"),
        (b" " * 3000, "at most 2048 bytes"),
        (b'{"command": "suppress"}', "seconds"),
        (b'{"command": "suppress", "second": 5}', "did you mean 'seconds'"),
        (b'{"command": "suppress", "seconds": NaN}', "finite"),
        (b'{"command": "suppress", "seconds": true}', "seconds"),
        (b'{"command": "suppress", "seconds": -5}', "greater than 0"),
        (b'{"command": "suppress", "seconds": 5, "by": "a\\u001b[2J"}', "by"),
        (b'{"command": "resume", "monitor": "front"}', "has no monitor 'front'"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(message, cause):
    reply = outcome(CommandIntake(DEVICE, "a test"), message).reply
    assert reply["ok"] is False
    assert cause in reply["error"]


@given(st.dictionaries(st.sampled_from(["command", "id", "monitor", "seconds", "by"]), st.text() | st.integers()))
def test_a_command_passes_or_is_refused(fields):
    message = json.dumps({"command": "suppress", **fields}).encode()
    assert isinstance(outcome(CommandIntake(DEVICE, "a test"), message), Suppress | RefusedError)


def test_the_fields_of_other_commands_may_be_blank_but_not_set():
    intake = CommandIntake(DEVICE, "a test")
    assert intake.check(b'{"command": "ack", "seconds": null, "offset": 0, "new_label": false}') == Acknowledge(
        by="a test"
    )
    assert "seconds" in str(outcome(intake, b'{"command": "ack", "seconds": 5}'))


def test_retained_and_repeated_commands_are_refused():
    intake = CommandIntake(DEVICE, "a test")
    message = b'{"command": "suppress", "seconds": 60, "monitor": "roof-*", "id": "a"}'
    assert "retained" in outcome(intake, message, is_retained=True).reply["error"]
    assert [each.name for each in DEVICE.match_monitors(intake.check(message).monitor)] == ["roof-1", "roof-2"]
    assert outcome(intake, message).reply["id"] == "a"


def test_a_flood_gets_one_refusal_and_closes_no_other_output():
    flooded, other = (CommandIntake(DEVICE, "a test", clock_s=lambda: 1) for _ in range(2))
    outcomes = [outcome(flooded, b'{"command": "resume"}') for _ in range(500)]
    refused = [each for each in outcomes if isinstance(each, RefusedError)]
    assert (len(refused), sum(each.needs_reply for each in refused)) == (500 - MAX_PER_SECOND, 1)
    assert other.check(b'{"command": "ack"}') == Acknowledge(by="a test")


@pytest.mark.parametrize("name", ["reset", "flash", ["ack"], None])
def test_an_output_takes_only_the_commands_that_it_allows(name):
    intake = CommandIntake(DEVICE, "the console", allowed=("ack", "mark"))
    assert str(outcome(intake, json.dumps({"command": name}).encode())) == "the console takes only ack and mark"
