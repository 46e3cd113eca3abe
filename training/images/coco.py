"""COCO labels: one JSON file for many images."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from hw.errors import InputError
from hw.text import read_text
from training.images.annotation import Annotation, ImageIndex, LabelledBox, PixelFrame, parse_class
from training.table import parse_number


def read_coco(path: Path, images: ImageIndex) -> list[Annotation]:
    """The file's annotations, or none if it is JSON of another kind."""
    try:
        fields = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not readable as JSON ({error}); export it again") from error
    if not isinstance(fields, dict) or not {"images", "categories"} <= set(fields):
        return []
    try:
        return _annotations(path, fields, images)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not a COCO file of boxes ({cause}); export it again") from error


def _annotations(path: Path, fields: dict[str, Any], images: ImageIndex) -> list[Annotation]:
    names = {
        str(category["id"]): parse_class(category["name"], f"{path}, category {category['id']}")
        for category in fields["categories"]
    }
    by_image = defaultdict(list)
    for entry in fields.get("annotations") or ():
        by_image[str(entry["image_id"])].append(entry)
    listed = {str(entry["id"]): entry for entry in fields["images"]}
    if len(listed) < len(fields["images"]):
        raise InputError(f"{path}: two images have the same id; export it again")
    orphans = set(by_image) - set(listed)
    if orphans:
        raise InputError(f"{path}: has boxes for image {min(orphans)}, which it does not list; export it again")
    found = []
    for image_id, entry in listed.items():
        place = f"{path}, image '{entry['file_name']}'"
        image = images.find(entry["file_name"], path)
        if image is None:
            raise InputError(f"{place}: no such file; add it or export the set again")
        width, height = (parse_number(entry.get(side) or 0, place) for side in ("width", "height"))
        frame = PixelFrame(image, place, (width, height))
        marks = []
        for box in by_image[image_id]:
            category = str(box["category_id"])
            if category not in names:
                raise InputError(f"{place}: class {category} is unknown; the file names {', '.join(names.values())}")
            left, top, width, height = (parse_number(value, place) for value in box["bbox"])
            corners = frame.shares((left, top, left + width, top + height), place)
            marks.append(LabelledBox(names[category], corners, box.get("iscrowd") in (1, "1")))
        found.append(Annotation(image, path, marks))
    return found
