"""The frame of a marked alarm, as training data."""

import json
from collections.abc import Sequence
from pathlib import Path

from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.service.marks import Mark
from training.evidence import Evidence, EvidenceWriter, NotUsableError


class FrameWriter(EvidenceWriter):
    """Writes a YOLO set with the model's boxes, less those that the crew marked as wrong."""

    suffix = ".plain.jpg"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._classes: list[str] = []

    def add(self, name: str, evidence: Evidence, marks: Sequence[Mark]) -> None:
        by_lump = {mark.alarm["lump"]: mark for mark in marks if mark.alarm["label"] != BLOCKAGE}
        if not by_lump:
            raise NotUsableError("a blockage is found by rule, and is not learnt")
        found = json.loads(evidence[".json"])
        width, height = found["frame_px"]
        lines = []
        for lump in found["lumps"]:
            mark = by_lump.get(lump["lump"])
            if mark and mark.verdict == "wrong" and not mark.is_named:
                continue
            label = mark.label if mark else str(lump["label"])
            if label not in self._classes:
                self._classes.append(label)
            lines.append(_yolo_line(self._classes.index(label), lump["box"], width, height))
        self.write(f"images/{name}.jpg", evidence[self.suffix])
        self.write(f"labels/{name}.txt", "".join(lines).encode())

    def finish(self) -> None:
        if (self.folder / "images").exists():
            self.write("classes.txt", "".join(f"{name}\n" for name in self._classes or ["lump"]).encode())


def _yolo_line(class_index: int, corners_px: Sequence[float], width: int, height: int) -> str:
    sides_px = (width, height, width, height)
    left, top, right, bottom = (min(1, max(0, edge / side)) for edge, side in zip(corners_px, sides_px, strict=True))
    box = ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
    return " ".join([str(class_index), *(f"{share:.5f}" for share in box)]) + "\n"
