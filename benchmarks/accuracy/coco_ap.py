"""The project's AP50 beside pycocotools', on the same boxes.

python -m benchmarks.accuracy.coco_ap MODEL.ewb DATA
"""

import io
import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import typer
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge_app.apps.conveyor.application import Conveyor
from edge_app.apps.vision.boxes import MAX_DETECTIONS, Boxes, Detections
from firmware.bundle import read_bundle
from training.images.catalogue import find_images
from training.images.evaluate import detect_all
from training.images.samples import Truth
from training.images.scoring import mark, mean_ap50


def coco_ap50(results: Sequence[tuple[Detections, Truth]], classes: int, per_image: int = MAX_DETECTIONS) -> float:
    def entries(image: int, boxes: Boxes, kinds: Any, key: str, values: Any) -> list[dict[str, Any]]:
        rows = zip(boxes.tolist(), kinds.tolist(), values.tolist(), strict=True)
        return [
            {"image_id": image, "category_id": kind, "bbox": [left, top, right - left, bottom - top], key: value}
            for (left, top, right, bottom), kind, value in rows
        ]

    wanted, found = [], []
    for image, (detections, truth) in enumerate(results):
        wanted += entries(image, truth.boxes, truth.classes, "iscrowd", truth.ignored)
        found += entries(image, detections.boxes, detections.classes, "score", detections.scores_q15)
    with redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(results))],
            "categories": [{"id": kind} for kind in range(classes)],
            "annotations": [{**entry, "id": number, "area": 1} for number, entry in enumerate(wanted, 1)],
        }
        coco.createIndex()
        scorer = COCOeval(coco, coco.loadRes(found), "bbox")
        scorer.params.iouThrs, scorer.params.maxDets = np.array([0.5]), [per_image]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"][0, :, :, 0, 0]
    return float(precision[precision >= 0].mean())


def main(model: Path, data: Path) -> None:
    bundle = read_bundle(model)
    results = detect_all(bundle, Conveyor(bundle.manifest.front_end).detector, find_images(data, "test"))
    classes = len(bundle.manifest.labels)
    figures = {
        "edgewarden": mean_ap50([mark(*result) for result in results]),
        "pycocotools": coco_ap50(results, classes),
        "pycocotools_100_boxes": coco_ap50(results, classes, per_image=100),
    }
    print(json.dumps({key: round(value, 5) for key, value in figures.items()}))


if __name__ == "__main__":
    typer.run(main)
