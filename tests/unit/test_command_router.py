"""The way of a command to the process that carries it out, and of its reply back."""

import threading
from contextlib import closing

import pytest

from edge_app.ipc import commands
from edge_app.service import command_router
from edge_app.service.command_router import CommandRouter
from edge_app.service.side_jobs import SideJobs


class RouterRig:
    """A router with real side jobs. It records what reaches the real-time process and the service's handlers."""

    def __init__(self):
        self.sent = []
        self.handling_threads = []
        self.has_room = True
        self.jobs = SideJobs()
        self.router = CommandRouter(self, None, self.jobs, self._send)

    def carry_out(self, command, now_s):
        self.handling_threads.append(threading.current_thread().name)
        return commands.acceptance(command.id, {"marked": []})

    def answer(self, command, monitor):
        self.router.take_reply(commands.acceptance(command.id, {"monitors": [monitor]}))

    def close(self):
        self.jobs.close(10)

    def _send(self, command):
        if self.has_room:
            self.sent.append(command)
        return self.has_room


@pytest.fixture
def rig():
    with closing(RouterRig()) as made:
        yield made


def test_a_monitors_command_goes_to_the_real_time_process_and_waits_for_its_reply(rig):
    reply = rig.router.submit(commands.Shelve(id="7", monitor="roof", by="the setter", seconds=60))
    (sent,) = rig.sent
    assert sent == commands.Shelve(id=sent.id, monitor="roof", by="the setter", seconds=60)
    assert not reply.done()
    rig.answer(sent, "roof")
    assert reply.result(0) == {"id": "7", "ok": True, "monitors": ["roof"]}
    assert rig.handling_threads == []


@pytest.mark.parametrize("command_id", ["same", None])
def test_two_senders_with_the_same_id_or_none_each_get_their_own_reply(rig, command_id):
    replies = [rig.router.submit(commands.Acknowledge(id=command_id, monitor=name)) for name in ("roof", "rear")]
    for sent in reversed(rig.sent):
        rig.answer(sent, sent.monitor)
    assert [reply.result(0) for reply in replies] == [
        {"id": command_id, "ok": True, "monitors": [name]} for name in ("roof", "rear")
    ]


def test_a_second_reply_changes_nothing(rig):
    reply = rig.router.submit(commands.Reset())
    rig.answer(rig.sent[0], "roof")
    rig.answer(rig.sent[0], "rear")
    assert reply.result(0)["monitors"] == ["roof"]


def test_the_services_own_command_runs_beside_the_loop_and_is_answered_on_it(rig):
    reply = rig.router.submit(commands.ListMarks(id="7"))
    rig.jobs.wait_for("archive", 10)
    assert rig.handling_threads == ["archive"]
    assert not reply.done()
    rig.jobs.make_calls()
    assert reply.result(0) == {"id": "7", "ok": True, "marked": []}
    assert rig.sent == []


@pytest.mark.parametrize("command", [commands.Reset(id="7"), commands.ListMarks(id="7")], ids=["pipe", "archive"])
def test_a_command_that_finds_no_room_is_refused_at_once(rig, command):
    rig.has_room = False
    rig.jobs.submit = lambda lane, job: False
    assert rig.router.submit(command).result(0) == {"id": "7", "ok": False, "error": "too many commands wait already"}


def test_only_the_newest_commands_are_awaited_while_the_real_time_process_answers_none(rig, monkeypatch):
    monkeypatch.setattr(command_router, "_MAX_AWAITED", 3)
    replies = [rig.router.submit(commands.Reset()) for _ in range(5)]
    for sent in rig.sent:
        rig.answer(sent, "roof")
    assert [reply.done() for reply in replies] == [False, False, True, True, True]
