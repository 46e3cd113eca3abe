"""Marked evidence as a labelled set. The verdicts are the crews'; spans, boxes and other labels are the model's."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import soundfile

from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.service.marks import SUFFIX, Mark
from hw.text import as_csv
from training.folders import mark_collected

_LEAD_S = 1.0  # of what the model heard before a wrong alarm
_NOTICE_S = 0.25  # by which a fault ends before the model notices

Evidence = Mapping[str, bytes]  # by suffix


class NotUsableError(Exception):
    """Says why."""


class CollectedSet:
    def __init__(self, application: str, folder: Path) -> None:
        self._application, self._folder = application, folder
        self._rows: list[Sequence[object]] = []
        self._classes: list[str] = []
        self.marks: list[Mark] = []

    def add(self, evidence_id: str, files: Mapping[str, bytes]) -> None:
        """`files` are by name. Evidence of another application is passed over."""
        evidence = {name.removeprefix(evidence_id): content for name, content in files.items()}
        try:
            marks = [Mark.model_validate_json(text) for suffix, text in evidence.items() if suffix.endswith(SUFFIX)]
            if marks and marks[0].application == self._application:
                adders: dict[str, Callable[[str, Evidence, list[Mark]], None]] = {
                    ".wav": self._add_sound,
                    ".plain.jpg": self._add_frame,
                    ".csv": self._add_row,
                }
                if not (kind := next((suffix for suffix in adders if suffix in evidence), None)):
                    raise NotUsableError("its sound was not kept; set keep_sound = true for the monitor")
                adders[kind](evidence_id, evidence, marks)
                self.marks += marks
        except (ValueError, KeyError, TypeError, IndexError, soundfile.LibsndfileError) as error:
            raise NotUsableError("its files are damaged or incomplete") from error

    def finish(self) -> None:
        mark_collected(self._folder, sorted({mark.label for mark in self.marks if mark.verdict == "wrong"}))
        if self._rows:
            self._write("labels.csv", as_csv(self._rows).encode())
        if (self._folder / "images").exists():
            self._write("classes.txt", "".join(f"{name}\n" for name in self._classes or ["lump"]).encode())

    def _add_sound(self, name: str, evidence: Evidence, marks: list[Mark]) -> None:
        mark, alarm_s = marks[-1], float(json.loads(evidence[".json"])["alarm_s"])
        start_s, end_s = alarm_s - mark.confirm_s, soundfile.info(io.BytesIO(evidence[".wav"])).duration
        if mark.verdict == "wrong":
            start_s -= _LEAD_S
        elif mark.lasted_s is not None:
            end_s = min(end_s, alarm_s + mark.lasted_s - _NOTICE_S)
        if end_s <= (start_s := max(0.0, start_s)):
            raise NotUsableError("its fault was too brief to learn from")
        self._write(f"{name}.wav", evidence[".wav"])
        self._add_rows(
            ("file", "start_s", "end_s", "label"), (f"{name}.wav", round(start_s, 3), round(end_s, 3), mark.label)
        )

    def _add_frame(self, name: str, evidence: Evidence, marks: list[Mark]) -> None:
        if not (by_lump := {mark.alarm["lump"]: mark for mark in marks if mark.alarm["label"] != BLOCKAGE}):
            raise NotUsableError("a blockage is found by rule, and is not learnt")
        found, lines = json.loads(evidence[".json"]), []
        width, height = found["frame_px"]
        for lump in found["lumps"]:
            mark = by_lump.get(lump["lump"])
            if mark and mark.verdict == "wrong" and not mark.is_named:
                continue
            if (label := mark.label if mark else str(lump["label"])) not in self._classes:
                self._classes.append(label)
            shares = (min(1, max(0, edge / side)) for edge, side in zip(lump["box"], (width, height) * 2, strict=True))
            left, top, right, bottom = shares
            box = ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
            lines.append(" ".join([str(self._classes.index(label)), *(f"{share:.5f}" for share in box)]) + "\n")
        self._write(f"images/{name}.jpg", evidence[".plain.jpg"])
        self._write(f"labels/{name}.txt", "".join(lines).encode())

    def _add_row(self, name: str, evidence: Evidence, marks: list[Mark]) -> None:
        if not (labels := list(marks[0].row_labels)):
            raise NotUsableError("its row was not judged, or its results are no longer in the history")
        for mark in marks:
            labels[mark.alarm["position"] - 1] = mark.label
        self._write(f"{name}.csv", evidence[".csv"])
        self._add_rows(("file", "position", "label"), *((f"{name}.csv", *each) for each in enumerate(labels, 1)))

    def _add_rows(self, columns: Sequence[str], *rows: Sequence[object]) -> None:
        self._rows += rows if self._rows else (columns, *rows)

    def _write(self, name: str, content: bytes) -> None:
        (path := self._folder / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content)
