"""Scores a bundle on labelled scans, through the device's own monitor."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from edge_app.apps.rivets.site import RivetSite
from edge_app.core.monitor import Monitor
from edge_app.core.pipeline import Pipeline
from firmware.bundle import Bundle
from firmware.labels import label_key
from hw.errors import InputError
from hw.scan_file import as_blocks
from training.folders import choose_split, is_simulated
from training.labels import check_known, spellings
from training.metrics import item_figures
from training.rivets.scans import LabelledRow, labelled_rows


def evaluate_rivets(bundle: Bundle, data: Path) -> dict[str, Any]:
    data = choose_split(data, "test")
    origin = "simulated" if is_simulated(data / "labels.csv") else "real"
    figures = score_rows(bundle, labelled_rows(data))
    if "confusion" not in figures:
        raise InputError(f"{data}: no row could be judged. {figures['first_refusal']}")
    return {"data": origin, **figures}


def score_rows(bundle: Bundle, rows: Iterable[LabelledRow]) -> dict[str, Any]:
    """A rivet in a row that has to be scanned again counts against the accuracy, but is not missed."""
    pipeline = Pipeline(bundle)
    monitor = Monitor(pipeline)
    labels = bundle.manifest.labels
    known = spellings(labels)
    truth: list[int] = []
    predicted: list[int] = []
    refused = 0
    first_refusal = None
    seconds = 0.0
    for row in rows:
        check_known(row.labels, known, labels, row.place)
        pipeline.site = RivetSite(rivets_per_row=len(row.labels))
        monitor.reset()
        blocks = list(as_blocks([row.scan]))
        events = [event for step in monitor.feed(blocks) for event in step.events]
        seconds += blocks[-1].end_s - next(block.end_s for block in blocks if block.mark)
        results = [event.label for event in events if event.kind == "result" and event.label]
        if results:
            truth += [labels.index(known[label_key(label)]) for label in row.labels]
            predicted += map(labels.index, results)
        else:
            refused += len(row.labels)
            first_refusal = first_refusal or next(event.message for event in events if event.kind == "alarm")
    return {
        **(item_figures(truth, predicted, labels, bundle.manifest.normal) if truth else {}),
        "accuracy": round(float(np.equal(truth, predicted).sum() / (len(truth) + refused)), 5),
        "scan_again": refused,
        "first_refusal": first_refusal,
        "hours": round(seconds / 3600, 4),
    }
