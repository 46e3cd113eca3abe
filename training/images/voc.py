"""Pascal VOC labels: an XML file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from firmware.labels import label_key
from hw.errors import InputError
from training.images.annotation import Annotation, ImageIndex, LabelledBox, PixelFrame, parse_class
from training.images.yolo import ClassLists
from training.table import parse_number

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, images: ImageIndex, class_lists: ClassLists) -> Annotation | None:
    """The file's annotation, or None if it is XML of another kind."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not readable as XML ({error}); export it again") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    if root.tag != "annotation":
        return None
    # Files get renamed in pairs, and the name inside stays behind.
    named = root.findtext("filename", "")
    image = images.find(path.stem, path) or images.find(named, path)
    if image is None:
        raise InputError(f"{path}: its image '{named or path.stem}' is missing; add it or remove this file")
    width, height = (parse_number(root.findtext(f"size/{side}", "").strip() or 0, path) for side in ("width", "height"))
    frame = PixelFrame(image, path, (width, height))
    listed = (class_lists.nearest(path) or {}).values()
    marks = []
    for number, element in enumerate(root.findall("object"), 1):
        place = f"{path}, object {number}"
        label = parse_class(element.findtext("name"), place)
        corners = [element.findtext(f"bndbox/{corner}") for corner in _CORNERS]
        if None in corners:
            raise InputError(f"{place}: needs a bndbox with {', '.join(_CORNERS)}")
        if listed and label_key(label) not in map(label_key, listed):
            raise InputError(f"{place}: class '{label}' is unknown; the set names {', '.join(listed)}")
        marks.append(LabelledBox(label, frame.shares([parse_number(corner, place) for corner in corners], place)))
    return Annotation(image, path, marks)
