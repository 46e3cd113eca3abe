"""Lets several outputs read one outbox, each at its own pace."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import BaseModel, ValidationError

from edge_app.service.storage.outbox import Outbox
from edge_app.service.storage.outbox_file import StoredMessage

_PREFIX = "cursor/"


class _Note(BaseModel):
    confirmed: list[tuple[int, int]]  # runs of seqs, each from its first to its last


class Cursor:
    """One durable output's place in the outbox. A message leaves the outbox once every cursor has confirmed it."""

    def __init__(self, outbox: Outbox, name: str, all_cursors: Sequence["Cursor"]) -> None:
        self._outbox = outbox
        self._note_name = _PREFIX + name
        self._all_cursors = all_cursors
        self._confirmed = self._recall()  # those that still wait for another output

    def __len__(self) -> int:
        return len(self._outbox) - sum(seq in self._outbox for seq in self._confirmed)

    @property
    def newest_seq(self) -> int:
        return self._outbox.newest_seq

    def oldest(self, count: int, is_wanted: Callable[[StoredMessage], bool]) -> list[StoredMessage]:
        """Of those that this output has not confirmed."""
        return self._outbox.oldest(count, lambda stored: stored.seq not in self._confirmed and is_wanted(stored))

    def confirm(self, seqs: Iterable[int]) -> None:
        """These have arrived. They may do so in any order."""
        new = set(seqs)
        if new:
            self._confirmed |= new
            self.settle()

    def settle(self) -> None:
        """Drop what every cursor has confirmed, and store the rest of their places."""
        self._outbox.drop(set.intersection(*(cursor._confirmed for cursor in self._all_cursors)))
        for cursor in self._all_cursors:
            cursor._store()

    def _store(self) -> None:
        self._confirmed = {seq for seq in self._confirmed if seq in self._outbox}
        if self._confirmed:
            self._outbox.note(self._note_name, _Note(confirmed=_runs(self._confirmed)).model_dump(mode="json"))
        else:
            self._outbox.forget(self._note_name)

    def _recall(self) -> set[int]:
        try:
            runs = _Note.model_validate(self._outbox.notes.get(self._note_name)).confirmed
        except ValidationError:  # without a note it has confirmed nothing, which at worst sends a message twice
            return set()
        return {seq for first, last in runs for seq in range(first, min(last, self.newest_seq) + 1)}


def open_cursors(outbox: Outbox, names: Sequence[str]) -> dict[str, Cursor]:
    """One for each name. An output that has left the config holds nothing back any more."""
    for note_name in list(outbox.notes):
        if note_name.startswith(_PREFIX) and note_name.removeprefix(_PREFIX) not in names:
            outbox.forget(note_name)
    cursors: list[Cursor] = []
    for name in names:
        cursors.append(Cursor(outbox, name, cursors))
    if cursors:
        cursors[0].settle()
    return dict(zip(names, cursors, strict=True))


def _runs(seqs: set[int]) -> list[tuple[int, int]]:
    firsts = sorted(seq for seq in seqs if seq - 1 not in seqs)
    lasts = sorted(seq for seq in seqs if seq + 1 not in seqs)
    return list(zip(firsts, lasts, strict=True))
