"""The boxes that every label format is read into, and the checks that the formats share."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from firmware.labels import label_key
from hw.errors import InputError
from hw.image_file import is_image, read_header

Corners = tuple[float, float, float, float]
_ROUNDING_PX = 2.0  # tools count from 0 or from 1, and round either way
_ROUNDING_SHARE = 0.005


class LabelledBox(NamedTuple):
    """One box of a label file."""

    label: str
    box: Corners  # left, top, right and bottom as shares of the upright image's sides
    crowd: bool = False  # a region of many objects, which counts neither for nor against a model


class Annotation(NamedTuple):
    """All the boxes that one file gives for one image."""

    image: Path
    origin: Path  # the file to name in messages
    marks: list[LabelledBox]


class PixelFrame:
    """The pixels that a file's boxes were drawn on: the upright image, or the stored one if its size says so."""

    def __init__(self, image: Path, origin: object, declared: tuple[float, float] = (0, 0)) -> None:
        stored, orientation = read_header(image)
        upright = stored[::-1] if orientation > 4 else stored
        if all(declared) and declared not in (upright, stored):
            raise InputError(
                f"{origin}: is for an image of {declared[0]:g}x{declared[1]:g}, but {image.name} is "
                f"{upright[0]}x{upright[1]}; export the labels and the images together"
            )
        self._name = image.name
        is_as_stored = declared == stored and stored != upright
        self.size = stored if is_as_stored else upright
        self._orientation = orientation if is_as_stored else 1

    def shares(self, corners: Sequence[float], place: object) -> Corners:
        """The corners as shares of the upright image's sides. Raises InputError if the box lies outside it."""
        left, right = sorted(corners[0::2])
        top, bottom = sorted(corners[1::2])
        width, height = self.size
        slack = max(_ROUNDING_PX, _ROUNDING_SHARE * max(self.size))
        described = f"{place}: the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
        if min(left, top) < -slack or right > width + slack or bottom > height + slack:
            raise InputError(f"{described} lies outside {self._name}, which is {width}x{height}; draw it again")
        left = max(0, left / width)
        top = max(0, top / height)
        right = min(1, right / width)
        bottom = min(1, bottom / height)
        if right <= left or bottom <= top:
            raise InputError(f"{described} has no area; draw it again or remove it")
        if self._orientation > 4:
            left, top, right, bottom = top, left, bottom, right
        if self._orientation in (2, 3, 6, 7):
            left, right = 1 - right, 1 - left
        if self._orientation in (3, 4, 7, 8):
            top, bottom = 1 - bottom, 1 - top
        return left, top, right, bottom


class ImageIndex:
    """Finds the image that a label file means, though the set has moved and the name has lost its extension."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._by_stem[label_key(image.stem)].append(image)

    def find(self, name: str, origin: Path) -> Path | None:
        named = PurePosixPath(name.strip().replace("\\", "/"))
        found = self._by_stem.get(label_key(named.name), [])
        if not found and is_image(Path(named.name)):
            found = self._by_stem.get(label_key(named.stem), [])
        if len(found) < 2:
            return found[0] if found else None

        def likeness(image: Path) -> tuple[int, ...]:
            same_name = label_key(image.name) == label_key(named.name)
            return (
                _shared_start(image.parts[-2::-1], named.parts[-2::-1]),
                _shared_start(image.parts, origin.parts),
                _shared_start(image.parts[-2::-1], origin.parts[-2::-1]),
                image.parent.name in origin.stem,  # train/a.jpg for instances_train.json
                same_name,
                image.stem == named.stem,
            )

        best, second = sorted(found, key=likeness, reverse=True)[:2]
        if likeness(best) == likeness(second):
            raise InputError(f"{origin}: '{name}' could be {best} or {second}; rename one of them")
        return best


def parse_class(name: object, place: object) -> str:
    if name is None or not str(name).split():
        raise InputError(f"{place}: its class has no name; give it one")
    return " ".join(str(name).split())


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    unlike = (index for index, (ours, theirs) in enumerate(zip(first, second, strict=False)) if ours != theirs)
    return next(unlike, min(len(first), len(second)))
