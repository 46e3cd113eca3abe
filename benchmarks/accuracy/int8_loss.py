"""A bundle's AP50 beside that of the float network that it was made from, on the same images.

python -m benchmarks.accuracy.int8_loss RUN MODEL.ewb DATA
"""

import json
from pathlib import Path

import typer

from edge_app.apps.conveyor.application import Conveyor
from firmware.bundle import read_bundle
from training.conveyor.network import load_network
from training.images.catalogue import find_images
from training.images.evaluate import evaluate_images
from training.images.samples import open_samples
from training.images.scoring import match_scores, mean_ap50, to_q15
from training.run import Run


def main(run_folder: Path, model: Path, data: Path) -> None:
    run = Run.open(run_folder)
    conveyor = Conveyor(run.info.front_end)
    stored, _ = open_samples(find_images(data, "test"), run.info.labels, conveyor.detector.settings.input_px)
    samples = [each.loaded() for each in stored]
    features = conveyor.features(sample.image for sample in samples)
    scores = load_network(run, run.final_weights).predict(features, verbose=0)
    in_float = mean_ap50(match_scores(conveyor.detector, to_q15(scores), samples))
    in_int8 = evaluate_images(read_bundle(model), conveyor.detector, data)["ap50"]
    print(json.dumps({"float": round(in_float, 5), "int8": in_int8}))


if __name__ == "__main__":
    typer.run(main)
