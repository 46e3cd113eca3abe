"""AP50 as pycocotools computes it, to check the project's own figure against."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge_app.apps.vision.boxes import MAX_DETECTIONS, Boxes, Detections
from training.images.samples import Truth


def coco_ap50(results: Sequence[tuple[Detections, Truth]], classes: int, per_image: int = MAX_DETECTIONS) -> float:
    def entries(image: int, boxes: Boxes, kinds: Any, key: str, values: Any) -> list[dict[str, Any]]:
        rows = zip(boxes.tolist(), kinds.tolist(), values.tolist(), strict=True)
        return [
            {"image_id": image, "category_id": kind, "bbox": [left, top, right - left, bottom - top], key: value}
            for (left, top, right, bottom), kind, value in rows
        ]

    wanted = []
    found = []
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
        scorer.params.iouThrs = np.array([0.5])
        scorer.params.maxDets = [per_image]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"][0, :, :, 0, 0]
    return float(precision[precision >= 0].mean())
