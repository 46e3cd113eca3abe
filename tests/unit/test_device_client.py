"""What the crew's commands send to a device."""

import pytest

from edge_app.config.broker import Broker
from edgewarden.remote import device_client
from edgewarden.remote.device_client import DeviceClient
from hw.errors import InputError


@pytest.fixture
def sent(monkeypatch):
    """The commands that reach the broker, each with its device."""
    commands = []

    class RecordingSession:
        def __init__(self, broker, topics):
            pass

        def ask(self, device, command):
            commands.append((device, command))
            return {"ok": True}

    monkeypatch.setattr(device_client, "Session", RecordingSession)
    return commands


def client():
    return DeviceClient(Broker(url="mqtt://127.0.0.1"), "cart", by="the setter")


@pytest.mark.parametrize(
    "command",
    [
        {"command": "ack", "monitor": "*"},
        {"command": "shelve", "seconds": 60.0},
        {"command": "files", "evidence": "a" * 32},
        {"command": "marks", "offset": 0},
        {"command": "mark", "verdict": "wrong", "label": "stable"},
        {"command": "record", "label": "stable", "seconds": 5.0},
    ],
    ids=lambda command: command["command"],
)
def test_a_command_is_sent_with_its_own_fields_and_who_asks(sent, command):
    client().ask({"event": None, **command})
    assert sent == [("cart", {**command, "by": "the setter"})]


def test_a_mistake_is_told_before_anything_is_sent(sent):
    with pytest.raises(InputError, match=r"^shelve: seconds: .*greater than 0"):
        client().ask({"command": "shelve", "seconds": -60.0})
    assert sent == []
