"""A plate's map and its table, from its `plate` event."""

import re
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from edge_app.core.events import Payload
from hw.text import as_csv

_COLUMNS = ("plate", "row", "position", "verdict", "label", "type", "grade", "confidence", "time", "model")
_COLOURS = {"pass": "#1b7f4b", "defective": "#c62828", "scan_again": "#9a6700"}
_SIGNS = {"pass": "\N{CHECK MARK}", "defective": "\N{MULTIPLICATION SIGN}", "scan_again": "?"}  # for the colour-blind
_CELL_PX = 130
_ROW_PX = 110
_LEFT_PX = 80
_TOP_PX = 110
_CAPTION_LETTERS = 18

Plate = Mapping[str, Any]  # a `plate` event, with the fields of EventPayload and RivetFields


def as_files(plate: Plate) -> dict[str, bytes]:
    """The table and the map, by name. A plate that is scanned again gets new files."""
    digits = re.sub(r"\D", "", plate["time"])
    name = re.sub(r"[^\w-]", "_", plate["plate"])[:48]
    stem = f"{digits[:8]}-{digits[8:14]}-{name}-{plate['id'][:6]}"
    return {f"{stem}.csv": as_table(plate).encode("utf-8-sig"), f"{stem}.svg": as_svg(plate).encode()}


def as_table(plate: Plate) -> str:
    shared = {key: plate[key] for key in ("plate", "time", "model")}
    lines = ([(shared | rivet).get(column) for column in _COLUMNS] for _, rivets in _rows(plate) for rivet in rivets)
    return as_csv([_COLUMNS, *lines])


def as_text(plate: Plate) -> str:
    names = []
    for row, rivets in _rows(plate):
        labels = ["scan again" if rivet["verdict"] == "scan_again" else rivet["label"] for rivet in rivets]
        names.append([f"row {row}", *labels])
    widths = [max(map(len, column)) for column in zip(*names, strict=True)]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in names)


def as_svg(plate: Plate) -> str:
    rows = list(_rows(plate))
    width = max(640, _LEFT_PX + _CELL_PX * plate["rivets_per_row"] + 20)
    height = _TOP_PX + _ROW_PX * len(rows) + 20
    title = f"Plate {plate['plate']}: {plate['label'].replace('_', ' ')}"
    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<rect x="10" y="{_TOP_PX - 10}" width="{width - 20}" height="{height - _TOP_PX}" rx="8" fill="#e9edf1"/>',
        _text(14, 32, title, 22, _COLOURS[plate["label"]], "start"),
        _text(14, 58, plate["message"], anchor="start"),
        _text(14, 80, f"{plate['time']}, {plate['device']}, model {plate['model']}", 12, "#555", "start"),
    ]
    for index, (row, rivets) in enumerate(rows):
        y = _TOP_PX + _ROW_PX * index + 30
        shapes.append(_text(22, y + 5, f"row {row}", anchor="start"))
        for rivet in rivets:
            x = _LEFT_PX + _CELL_PX * rivet["position"] - _CELL_PX // 2
            verdict = rivet["verdict"]
            shapes += [
                f'<circle cx="{x}" cy="{y}" r="20" fill="{_COLOURS[verdict]}"/>',
                _text(x, y + 8, _SIGNS[verdict], 22, "white"),
                _text(x, y + 38, f"{rivet['position']}: {rivet.get('type', 'scan again')}"[:_CAPTION_LETTERS], 13),
            ]
            if verdict != "scan_again":
                detail = ", ".join(filter(None, (rivet["grade"], f"{rivet['confidence']:.0%}")))
                shapes.append(_text(x, y + 55, detail, 12, "#555"))
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">', *shapes, "</svg>\n"])


def _rows(plate: Plate) -> Iterator[tuple[int, list[Payload]]]:
    """A row that was not read has its rivets too, so that nothing is passed by being left out."""
    positions = range(1, plate["rivets_per_row"] + 1)
    rows = {
        row: [{"row": row, "position": each, "verdict": "scan_again"} for each in positions]
        for row in plate["unread_rows"]
    }
    for rivet in plate["rivets"]:
        rows.setdefault(rivet["row"], []).append({**rivet, "verdict": "defective" if rivet["defect"] else "pass"})
    yield from sorted(rows.items())


def _text(x: int, y: int, text: str, size_px: int = 14, colour: str = "#1c2430", anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" font-size="{size_px}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'
