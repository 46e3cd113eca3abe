"""YOLO labels: a text file for each image, and a list of class names."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from hw.errors import InputError
from hw.text import read_text
from training.images.annotation import Annotation, LabelledBox, PixelFrame, parse_class
from training.table import parse_number

_LEVELS_ABOVE = 3  # labels/train/a.txt is two folders below its data.yaml


class ClassLists:
    """Finds the class list nearest to a label file: beside it, or in a folder above."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[int, str] | None] = {}

    def nearest(self, file: Path) -> dict[int, str] | None:
        for folder in file.absolute().parents[:_LEVELS_ABOVE]:
            if folder not in self._by_folder:
                lists = (_read_names(path) for path in sorted(folder.iterdir()) if is_class_list(path))
                self._by_folder[folder] = next(filter(None, lists), None)
            if self._by_folder[folder]:
                return self._by_folder[folder]
        return None


def is_class_list(path: Path) -> bool:
    name = path.name.casefold()
    return not name.startswith(".") and (name == "classes.txt" or name.endswith((".names", ".yaml", ".yml")))


def looks_like_labels(path: Path) -> bool:
    """Tells a label file whose image is missing from a README or a list of files."""
    return bool(re.match(r"\s*\d+([\s,;]+[-\d.,eE]+){4}", read_text(path)))


def read_yolo(path: Path, image: Path, class_lists: ClassLists) -> Annotation:
    marks = []
    lines = [(number, line) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip(" \t,;")]
    frame = PixelFrame(image, path)
    names = class_lists.nearest(path)
    for number, line in lines:
        place = f"{path}, line {number}"
        cells = _cells(line)
        is_heading = number == lines[0][0] and len(lines) > 1 and not re.search(r"\d[.,]\d", line)
        if line.lstrip().startswith("#") or (is_heading and not cells[0].isdigit()):
            continue
        index, *values = (parse_number(cell, place) for cell in cells)
        if names is None:
            raise InputError(f"{path}: its classes have no names; add classes.txt or data.yaml to the set")
        if index not in names:
            raise InputError(f"{place}: class {index:g} is unknown; the set names {_listed(names)}")
        corners = _corners(values, place)
        pixels = [share * side for share, side in zip(corners, 2 * frame.size, strict=True)]
        marks.append(LabelledBox(parse_class(names[int(index)], place), frame.shares(pixels, place)))
    return Annotation(image, path, marks)


def _cells(line: str) -> list[str]:
    """A comma separates cells only where nothing else does; elsewhere it is a decimal comma."""
    cells = [cell.strip(',"') for cell in re.split(r"[\s;|]+", line.strip())]
    return [cell.strip('"') for cell in (cells[0].split(",") if len(cells) == 1 else cells) if cell]


def _corners(values: Sequence[float], place: str) -> tuple[float, ...]:
    if values and max(values) > 2:
        raise InputError(f"{place}: the box lies outside its image; YOLO gives shares from 0 to 1, not pixels")
    if len(values) == 4 and min(values[2:]) >= 0:
        x, y, width, height = values
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) >= 6 and len(values) % 2 == 0:  # an outline
        return min(values[0::2]), min(values[1::2]), max(values[0::2]), max(values[1::2])
    raise InputError(f"{place}: not a box; write the class, then the centre's x and y, the width and the height")


def _read_names(path: Path) -> dict[int, str]:
    if path.suffix.casefold() not in (".yaml", ".yml"):
        return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))
    try:
        # The base loader keeps every value as text: a class may be called `no` or `007`.
        fields = yaml.load(read_text(path), yaml.BaseLoader)
        names = fields.get("names", []) if isinstance(fields, dict) else []
        if isinstance(names, str):
            raise TypeError("`names` is not a list")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(index): str.strip(name) for index, name in pairs}
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        if not path.name.casefold().startswith("data"):  # some other program's settings
            return {}
        raise InputError(f"{path}: not readable ({error}); list the classes as `names: [first, second]`") from error


def _listed(names: dict[int, str]) -> str:
    return ", ".join(f"{index} {name}" for index, name in names.items())
