"""The project's AP50 beside pycocotools', on the same boxes.

python -m benchmarks.accuracy.coco_ap MODEL.ewb DATA
"""

import json
from pathlib import Path

import typer

from edge_app.apps.conveyor.application import Conveyor
from firmware.bundle import read_bundle
from tests.support.coco import coco_ap50
from training.images.catalogue import find_images
from training.images.evaluate import detect_all
from training.images.scoring import match, mean_ap50


def main(model: Path, data: Path) -> None:
    bundle = read_bundle(model)
    results = detect_all(bundle, Conveyor(bundle.manifest.front_end).detector, find_images(data, "test"))
    classes = len(bundle.manifest.labels)
    figures = {
        "edgewarden": mean_ap50([match(*result) for result in results]),
        "pycocotools": coco_ap50(results, classes),
        "pycocotools_100_boxes": coco_ap50(results, classes, per_image=100),
    }
    print(json.dumps({key: round(value, 5) for key, value in figures.items()}))


if __name__ == "__main__":
    typer.run(main)
