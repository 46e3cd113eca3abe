"""Several durable outputs on one outbox: none loses a message, and none is held for ever."""

import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.service.storage import outbox_file
from edge_app.service.storage.cursors import open_cursors
from edge_app.service.storage.outbox import ALARM, ROUTINE, Outbox

CAPACITY = 6
BOTH = ("mqtt", "other")
ACTIONS = st.one_of(
    st.tuples(st.just("put"), st.lists(st.sampled_from([ROUTINE, ALARM]), min_size=1, max_size=4)),
    st.tuples(st.just("confirm"), st.sampled_from(BOTH), st.sets(st.integers(0, CAPACITY - 1), min_size=1)),
    st.tuples(st.just("restart"), st.sampled_from([BOTH, BOTH, BOTH[:1], BOTH[1:]])),
)


@pytest.fixture(autouse=True, scope="module")
def without_reserve():
    """Filling it takes most of the time that a new outbox needs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outbox_file, "_RESERVE", "")
        yield


def waiting(cursor):
    """The seq of each message that waits for it, by the message's number."""
    return {json.loads(stored.payload)["n"]: stored.seq for stored in cursor.oldest(100, lambda stored: True)}


class CheckedOutbox:
    """An outbox with its cursors, beside a plain model of what each output is owed."""

    def __init__(self, path):
        self.path = path
        self.ranks = []  # of every message so far, by its number
        self.owed = {name: set() for name in BOTH}
        self.lost_count = 0
        self.outbox = Outbox(path, CAPACITY)
        self.cursors = open_cursors(self.outbox, BOTH)

    @property
    def held(self):
        return set().union(*self.owed.values())

    def put(self, ranks):
        for rank in ranks:
            number = len(self.ranks)
            self.ranks.append(rank)
            self.outbox.put("m", rank, {"n": number})
            for owed in self.owed.values():
                owed.add(number)
            if len(self.held) > CAPACITY:
                given_up = min(self.held, key=lambda each: (self.ranks[each], each))
                self.lost_count += 1
                for owed in self.owed.values():
                    owed.discard(given_up)

    def confirm(self, name, places):
        if name not in self.cursors:
            return
        seqs = waiting(self.cursors[name])
        numbers = {number for place, number in enumerate(seqs) if place in places}
        self.cursors[name].confirm(seqs[number] for number in numbers)
        self.owed[name] -= numbers

    def restart(self, names):
        """An output that is new, or back again, is owed all that is still held."""
        self.owed = {name: self.owed.get(name, self.held) for name in names}
        self.outbox.close()
        self.outbox = Outbox(self.path, CAPACITY)
        self.cursors = open_cursors(self.outbox, names)

    def check(self):
        for name, cursor in self.cursors.items():
            assert list(waiting(cursor)) == sorted(self.owed[name])
            assert len(cursor) == len(self.owed[name])
        assert len(self.outbox) == len(self.held)


@given(st.lists(ACTIONS, min_size=6, max_size=20))
def test_each_output_is_owed_exactly_what_it_has_not_confirmed_whatever_comes_between(tmp_path_factory, actions):
    checked = CheckedOutbox(tmp_path_factory.mktemp("cursors") / "outbox")
    for action, *arguments in actions:
        getattr(checked, action)(*arguments)
        checked.check()
    for name in checked.cursors:
        checked.confirm(name, range(CAPACITY))
    with closing(checked.outbox) as outbox:
        assert len(outbox) == 0
        assert outbox.take_lost() == ({"m": {"events": checked.lost_count}} if checked.lost_count else {})
        assert [name for name in outbox.notes if name.startswith("cursor/")] == []


def test_a_confirmation_does_not_pass_to_a_later_message_with_the_same_seq(tmp_path):
    """After a restart, seqs count on from the newest message that is left."""
    with closing(Outbox(tmp_path / "outbox", CAPACITY)) as outbox:
        cursors = open_cursors(outbox, BOTH)
        outbox.put("m", ALARM, {"n": 0})
        cursors["mqtt"].confirm([1])
        outbox.drop([1])  # as when it makes room
    with closing(Outbox(tmp_path / "outbox", CAPACITY)) as outbox:
        cursors = open_cursors(outbox, BOTH)
        outbox.put("m", ALARM, {"n": 1})
        assert waiting(cursors["mqtt"]) == {1: 1}


@pytest.mark.parametrize("note", [{}, {"confirmed": "all"}, {"confirmed": [[1]]}])
def test_a_place_that_makes_no_sense_only_has_messages_sent_again(tmp_path, note):
    with closing(Outbox(tmp_path / "outbox", CAPACITY)) as outbox:
        outbox.put("m", ALARM, {"n": 0})
        outbox.note("cursor/mqtt", note)
        assert waiting(open_cursors(outbox, BOTH)["mqtt"]) == {0: 1}


def test_an_output_that_is_far_ahead_stores_its_place_in_a_few_numbers(tmp_path):
    with closing(Outbox(tmp_path / "outbox", 1000)) as outbox:
        cursors = open_cursors(outbox, BOTH)
        for number in range(500):
            outbox.put("m", ALARM, {"n": number})
        cursors["mqtt"].confirm(set(range(1, 501)) - {7})
        assert outbox.notes == {"cursor/mqtt": {"confirmed": [[1, 6], [8, 500]]}}
