"""Finds a set's images, their labels in whichever format, and the split and group of each."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from firmware.labels import label_key
from hw.errors import InputError
from hw.file_order import natural_order
from hw.image_file import is_image
from hw.text import read_text
from training.folders import visible_files
from training.images.annotation import Annotation, ImageIndex, LabelledBox
from training.images.coco import read_coco
from training.images.voc import read_voc
from training.images.yolo import ClassLists, is_class_list, looks_like_labels, read_yolo
from training.labels import spellings
from training.table import read_rows

_SPLIT = r"(?:(train)(?:ing|val)?|(val)(?:id|idation)?|(test)(?:ing)?)"
_SPLIT_FOLDER = re.compile(rf"(?:obj_)?{_SPLIT}(?:[\d_ -]*|[_ -]?(?:data|set|images|labels))", re.I)
_SPLIT_IN_NAME = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.I)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """An image of a set, with its boxes, the file that gave them, its split and its group."""

    image: Path
    origin: Path
    marks: Sequence[LabelledBox]
    split: str | None
    group: str | None


def find_images(data: Path, purpose: Literal["train", "test"]) -> list[Entry]:
    """For training, all but the test split. For testing, the test split, or else the validation split, or else all."""
    if not data.is_dir():
        raise InputError(f"{data}: {'not a folder' if data.exists() else 'no such folder'}; give a folder of images")
    # VOC keeps masks beside its photographs.
    files = [file for file in visible_files(data) if not file.parent.name.startswith("Segmentation")]
    images = sorted(filter(is_image, files), key=natural_order)
    if not images:
        raise InputError(f"{data}: holds no images; give a YOLO, Pascal VOC or COCO set")
    splits = {file: _split_by_name(file.relative_to(data)) for file in files}
    index = ImageIndex(images)
    splits |= _listed_splits(files, index)
    wanted = _wanted_splits(data, {splits[file] for file in files if is_image(file) or _is(file, ".json")}, purpose)
    annotations = _read_labels([file for file in files if splits[file] in (None, *wanted)], index)
    groups = _read_groups([file for file in files if splits[file] in (None, *wanted)], index)
    # A COCO file lists its empty images, but the other formats' tools write nothing for one.
    all_listed = all(_is(each.origin, ".json") for each in annotations.values())
    spelt = spellings(mark.label for each in annotations.values() for mark in each.marks)
    entries = []
    for image in images:
        _, origin, marks = annotations.get(image, Annotation(image, image, []))
        split = splits[image] or splits[origin]
        if split in wanted and (image in annotations or not all_listed):
            marks = [mark._replace(label=spelt[label_key(mark.label)]) for mark in marks]
            entries.append(Entry(image, origin, marks, split, groups.get(image)))
    if not entries:
        raise InputError(f"{data}: holds no labels; give a YOLO, Pascal VOC or COCO set, with its images")
    bare = [entry.image for entry in entries if entry.image not in annotations]
    if bare:
        log.info("%d images, such as %s, have no label file and count as showing nothing", len(bare), bare[0])
    return entries


def _split_by_name(relative: Path) -> str | None:
    matches = [_SPLIT_FOLDER.fullmatch(folder) for folder in relative.parts[:-1]]
    if _is(relative, ".json"):
        matches.append(_SPLIT_IN_NAME.search(relative.stem))
    return next((match[match.lastindex or 0].lower() for match in matches if match), None)


def _is_list(file: Path) -> bool:
    return _is(file, ".txt") and bool(re.fullmatch(_SPLIT, file.stem, re.I))


def _listed_splits(files: Sequence[Path], index: ImageIndex) -> dict[Path, str]:
    """VOC's ImageSets/Main/test.txt and Darknet's test.txt name the images of a split."""
    lists = [file for file in files if _is_list(file) and file.parent.name not in ("Action", "Layout")]
    splits: dict[Path, str] = {}
    for split in ("train", "val", "test"):  # so that val.txt overrides trainval.txt
        for file in (file for file in lists if file.stem.lower().startswith(split)):
            images = (index.find(line, file) for line in read_text(file).splitlines())
            splits |= {image: split for image in images if image}
    return splits


def _wanted_splits(data: Path, present: set[str | None], purpose: str) -> tuple[str | None, ...]:
    if purpose == "train":
        if "test" in present and not {"train", "val", None} & present:
            raise InputError(f"{data}: is split, but has no train folder; name the folder to use")
        return None, "train", "val"
    if "test" in present:
        return ("test",)
    if present - {None}:
        log.warning("%s has no test split; if the model was trained on this set, the figures flatter it", data)
    return ("val",) if "val" in present else (None, "train")


def _read_labels(files: Sequence[Path], index: ImageIndex) -> dict[Path, Annotation]:
    class_lists = ClassLists()
    found: dict[Path, Annotation] = {}
    for file in files:
        for annotation in _read_label_file(file, index, class_lists):
            earlier = found.setdefault(annotation.image, annotation)
            # One set may be exported in two formats.
            if len(earlier.marks) != len(annotation.marks):
                raise InputError(f"{file}: and {earlier.origin} label {annotation.image.name} differently; remove one")
    return found


def _read_label_file(file: Path, index: ImageIndex, class_lists: ClassLists) -> list[Annotation]:
    if _is(file, ".json"):
        return read_coco(file, index)
    if _is(file, ".xml"):
        annotation = read_voc(file, index, class_lists)
        return [annotation] if annotation else []
    if _is(file, ".txt") and not is_class_list(file):
        image = index.find(file.stem, file)
        if image:
            return [read_yolo(file, image, class_lists)]
        if not file.name.casefold().startswith(("readme", "licen")) and looks_like_labels(file):
            raise InputError(f"{file}: its image is missing; add it or remove this file")
    return []


def _read_groups(files: Sequence[Path], index: ImageIndex) -> dict[Path, str]:
    groups: dict[Path, str] = {}
    for table in (file for file in files if file.name.casefold() == "groups.csv"):
        for place, row in read_rows(table, ("file", "group"), ()):
            image = index.find(row["file"], table)
            group = label_key(row["group"])
            if image is None:
                raise InputError(f"{place}: no image is called '{row['file']}'; correct or remove the row")
            if group and groups.setdefault(image, group) != group:
                raise InputError(f"{place}: '{row['file']}' is in two groups; give it one")
    return groups


def _is(file: Path, suffix: str) -> bool:
    return file.suffix.casefold() == suffix
