"""Labelled images as tools export them."""

import json

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hw.errors import InputError
from hw.image_file import read_header, read_image
from training.images.annotation import LabelledBox
from training.images.catalogue import Entry, find_images
from training.images.splitting import choose_validation

BOX = (10, 20, 50, 40)  # in a picture of 100 by 80
SHARES = (0.1, 0.25, 0.5, 0.5)
YOLO_LINE = "0 0.3 0.375 0.4 0.25\n"


def picture(path, **options):
    pixels = np.full((80, 100, 3), 40, np.uint8)
    pixels[20:40, 10:50] = 200
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)


def voc(name="lump", box=BOX, size=(100, 80), filename="elsewhere"):
    corners = "".join(f"<{tag}>{edge}</{tag}>" for tag, edge in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    part = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    return (
        f"<annotation><filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object>{part}<name>{name}</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def coco(files=("a.jpg", "b.jpg"), **changes):
    return json.dumps(
        {
            "images": [
                {"id": index, "file_name": name, "width": 100, "height": 80} for index, name in enumerate(files)
            ],
            "categories": [{"id": 0, "name": "everything"}, {"id": 7, "name": "lump"}],
            "annotations": [{"image_id": 0, "category_id": 7, "bbox": [10, 20, 40, 20], **changes}],
        }
    )


def write_set(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(folder / name) if text is None else (folder / name).write_text(text)
    return folder


def contents(folder, purpose="train"):
    return {
        entry.image.stem.lower(): [(mark.label, pytest.approx(mark.box)) for mark in entry.marks]
        for entry in find_images(folder, purpose)
    }


TWO = {"images/a.jpg": None, "images/b.jpg": None}
YOLO = {**TWO, "classes.txt": "lump\n", "labels/a.txt": YOLO_LINE}
EXPORTS = {
    "yolo": {**YOLO, "labels/b.txt": "", "README.txt": "3 cameras\n", "notes.json": '{"categories": []}'},
    "labelimg": {"A.JPG": None, "b.PNG": None, "a.TXT": YOLO_LINE, "classes.txt": "lump\r\n"},
    "ultralytics": {
        "data.yaml": "names:\n  0: lump\n",
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
        "images/test/a.jpg": None,
        "labels/train/a.txt": YOLO_LINE,
        "labels/test/a.txt": "broken",
    },
    "roboflow": {
        "data.yaml": "nc: 1\nnames: ['lump']",
        "train/images/a.jpg": None,
        "train/labels/a.txt": YOLO_LINE,
        "valid/images/b.jpg": None,
    },
    "cvat": {
        "obj.names": "lump",
        "train.txt": "data/obj_train_data/a.png\n",
        "obj_train_data/a.png": None,
        "obj_train_data/b.png": None,
        "obj_train_data/a.txt": YOLO_LINE,
    },
    "outline": {**YOLO, "labels/a.txt": "0 0.1 0.25 0.5 0.3 0.2 0.5"},
    "spreadsheet": {**YOLO, "labels/a.txt": "\ufeffclass;x;y;w;h\r\n\r\n0;0,3;0,375;0,4;0,25\r\n;;;;\r\n"},
    "commas": {**YOLO, "labels/a.txt": "0, 0.3, 0.375, 0.4, 0.25"},
    "voc": {
        "JPEGImages/a.JPEG": None,
        "JPEGImages/b.jpg": None,
        "JPEGImages/c.jpg": None,
        "SegmentationClass/a.png": None,
        "Annotations/a.XML": voc(size=(0, 0)),
        "Annotations/c.xml": voc(),
        "ImageSets/Main/trainval.txt": "a\nb\n",
        "ImageSets/Main/test.txt": "c\n",
    },
    "voc without extension": {**TWO, "Annotations/1.xml": voc(filename="a"), "project.xml": "<project/>"},
    "coco": {**TWO, "images/unlisted.jpg": None, "annotations/instances_default.json": coco()},
    "coco from windows": {**TWO, "result.JSON": coco(files=(r"C:\labels\images\A.JPG", "b.jpg"))},
    "coco with one name in two splits": {
        "images/train/a.jpg": None,
        "images/train/b.jpg": None,
        "images/test/a.jpg": None,
        "annotations/instances_train.json": coco(),
    },
    "two formats": {**YOLO, "voc/a.xml": voc()},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_set(tmp_path, name):
    assert contents(write_set(tmp_path, EXPORTS[name])) == {"a": [("lump", SHARES)], "b": []}


@pytest.mark.parametrize(
    "files",
    [
        {"train/a.jpg": None, "train/a.xml": voc(), "test/c.jpg": None, "test/c.xml": voc()},
        {"train/a.jpg": None, "train/a.xml": voc(), "valid/c.jpg": None, "valid/c.xml": voc()},
        {"a.jpg": None, "c.jpg": None, "train.json": coco(["a.jpg"]), "instances_test2017.json": coco(["c.jpg"])},
        EXPORTS["voc"],
    ],
)
def test_evaluation_gets_only_what_training_does_not_learn(tmp_path, files):
    write_set(tmp_path, files)
    assert contents(tmp_path, "test") == {"c": [("lump", SHARES)]}
    assert "c" not in {entry.image.stem for entry in find_images(tmp_path, "train") if entry.split != "val"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({**YOLO, "labels/a.txt": "0 0.9 0.5 0.4 0.2"}, r"a\.txt, line 1: the box .* lies outside a\.jpg"),
        ({**YOLO, "labels/a.txt": "0 30 30 40 20"}, r"a\.txt, line 1: .* not pixels"),
        ({**YOLO, "labels/a.txt": YOLO_LINE + "1" + YOLO_LINE[1:]}, r"a\.txt, line 2: class 1 is unknown"),
        ({**YOLO, "labels/a.txt": "0 0.5 0.5 0 0.2"}, r"a\.txt, line 1: .* has no area"),
        ({**YOLO, "labels/a.txt": "0 0.5 0.5 nan 0.2"}, r"a\.txt, line 1: 'nan' is not a number"),
        ({**YOLO, "labels/a.txt": "0 0.5 0.5"}, r"a\.txt, line 1: not a box"),
        ({**YOLO, "labels/gone.txt": YOLO_LINE}, r"gone\.txt: its image is missing"),
        ({**TWO, "labels/a.txt": YOLO_LINE}, r"a\.txt: its classes have no names"),
        ({**YOLO, "images/a.png": None}, r"a\.txt: 'a' could be"),
        ({**YOLO, "groups.csv": "file,group\nc.jpg,1"}, r"groups\.csv, line 2: no image"),
        ({**TWO, "a.xml": voc(box=(10, 20, 120, 40))}, r"a\.xml, object 1: the box .* lies outside"),
        ({**TWO, "a.xml": voc(name="rock"), "classes.txt": "lump"}, r"a\.xml, object 1: class 'rock' is unknown"),
        ({**TWO, "a.xml": voc(size=(200, 160))}, r"a\.xml: is for an image of 200x160"),
        ({**TWO, "a.xml": voc()[:-20]}, r"a\.xml: not readable as XML"),
        ({**TWO, "a.xml": voc(name=" ")}, r"a\.xml, object 1: its class has no name"),
        ({**TWO, "c.json": coco().replace('"lump"', "null")}, r"c\.json, category 7: its class has no name"),
        ({**TWO, "c.xml": voc()}, r"c\.xml: its image 'elsewhere' is missing"),
        ({**TWO, "c.json": coco(bbox=[90, 20, 40, 20])}, r"c\.json, image 'a\.jpg': the box .* lies outside"),
        ({**TWO, "c.json": coco(category_id=3)}, r"c\.json, image 'a\.jpg': class 3 is unknown"),
        ({**TWO, "c.json": coco(bbox=None)}, r"c\.json: not a COCO file"),
        ({**TWO, "c.json": "[" * 100_000}, r"c\.json: not readable as JSON"),
        ({"test/a.jpg": None, "test/a.xml": voc()}, "has no train folder"),
        (TWO, "holds no labels"),
        ({"cut.wav": ""}, "holds no images"),
    ],
)
def test_a_mistake_names_its_file(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        find_images(write_set(tmp_path, files), "train")


@given(st.text("0123456789.,;-e \t\n#x", max_size=40))
def test_any_yolo_text_gives_boxes_inside_the_image_or_one_message(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp() / "any-yolo"
    try:
        entries = find_images(write_set(folder, {**YOLO, "labels/a.txt": YOLO_LINE + text}), "train")
    except InputError as error:
        assert "a.txt, line" in str(error)
    else:
        assert all(0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1 for _, box, _ in entries[0].marks)


def bright_box(image):
    rows, columns = np.nonzero(image[..., 0] > 120)
    height, width = image.shape[:2]
    return columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", [3, 5, 6, 7, 8])
def test_boxes_follow_a_rotated_image_whichever_way_up_they_were_drawn(tmp_path, orientation, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    picture(tmp_path / f"a.{suffix}", exif=exif)
    assert read_header(tmp_path / f"a.{suffix}") == ((100, 80), orientation)
    upright = read_image(tmp_path / f"a.{suffix}")
    size = upright.shape[1::-1]
    wanted = bright_box(upright)
    assert wanted != pytest.approx(SHARES)
    drawn = [voc(box=np.multiply(wanted, 2 * size), size=size), *([voc()] if orientation > 4 else [])]
    for text in drawn:
        assert contents(write_set(tmp_path, {"a.xml": text})) == {"a": [("lump", wanted)]}


@pytest.mark.parametrize(("full_scale", "kind"), [(255, np.uint8), (4095, np.uint16), (65535, np.uint16)])
def test_grey_of_any_depth_reads_as_colour_does(tmp_path, full_scale, kind):
    picture(tmp_path / "colour.png")
    colour = read_image(tmp_path / "colour.png")
    for name in ("grey.PNG", "grey.tiff"):
        PIL.Image.fromarray(np.rint(colour[..., 0] * (full_scale / 255)).astype(kind)).save(tmp_path / name)
        np.testing.assert_array_equal(read_image(tmp_path / name), colour)


def test_an_empty_cut_or_huge_image_is_refused_by_name(tmp_path):
    picture(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-60])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "huge.pgm").write_bytes(b"P5 12000 12000 255\n")
    for name, cause in (("cut.jpg", "truncated"), ("empty.jpg", "empty"), ("huge.pgm", "exceeds limit")):
        with pytest.raises(InputError, match=f"{name}: not readable as an image .*{cause}"):
            read_image(tmp_path / name)


def entries(groups, tmp_path, split=lambda index: None):
    marks = [
        [LabelledBox("rare", SHARES)] if index in (3, 77) else [LabelledBox("lump", SHARES)] * (index % 3)
        for index in range(120)
    ]
    return [Entry(tmp_path, tmp_path, marks[index], split(index), groups(index)) for index in range(120)]


@pytest.mark.parametrize("seed", range(5))
def test_validation_takes_whole_groups_and_leaves_every_class(tmp_path, seed):
    held, by = choose_validation(entries(lambda index: str(index % 12), tmp_path), np.random.default_rng(seed))
    assert by == "groups"
    assert 10 <= held.sum() <= 40
    assert (held.reshape(10, 12) == held[:12]).all()
    assert not (held[3] and held[77])


def test_without_groups_to_spare_neighbours_stay_together(tmp_path):
    held, by = choose_validation(entries(lambda _: "one video", tmp_path), np.random.default_rng(0))
    assert by == "runs"
    assert (held.reshape(40, 3) == held[::3, None]).all()
    own = entries(lambda _: None, tmp_path, lambda index: "val" if index >= 100 else "train")
    held, by = choose_validation(own, np.random.default_rng(0))
    assert (by, held.nonzero()[0].tolist()) == ("split", list(range(100, 120)))
