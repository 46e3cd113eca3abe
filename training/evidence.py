"""Writes the evidence of marked alarms in the forms that `train` reads."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge_app.service.marks import Mark
from hw.text import as_csv

Evidence = Mapping[str, bytes]  # one alarm's files, by suffix


class NotUsableError(Exception):
    """Nothing can be learnt from this evidence. The message says why."""


class EvidenceWriter(ABC):
    """Turns one kind of evidence into labelled data in `folder`."""

    suffix: str  # of the file that holds the sensor's input

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._table: list[Sequence[object]] = []

    @abstractmethod
    def add(self, name: str, evidence: Evidence, marks: Sequence[Mark]) -> None:
        """Write one alarm's input under `name`. Raises NotUsableError if it teaches nothing."""

    def finish(self) -> None:
        """Write the files that describe the whole set."""
        if self._table:
            self.write("labels.csv", as_csv(self._table).encode())

    def add_label_rows(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if not self._table:
            self._table.append(columns)
        self._table += rows

    def write(self, name: str, content: bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
