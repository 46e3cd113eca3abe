"""Fits the detector to a prepared set and writes the run."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from edge_app.apps.vision.boxes import Boxes, sides
from training.conveyor import mobilenet
from training.conveyor.data import TrainingSet
from training.conveyor.front_end import size_decides, small_px
from training.conveyor.network import CLASS_HEAD, build_network, load_network
from training.conveyor.settings import Settings
from training.conveyor.task import DetectionTask
from training.devices import new_network
from training.fitting import fit
from training.images.holdout import save_samples
from training.images.input_profile import picture_profiles
from training.images.plots import precision_recall_plot, sample_frames_plot
from training.images.samples import StoredSample
from training.images.scoring import best_threshold_q15, detection_figures
from training.report import learning_curves, write_report
from training.request import TrainingRequest
from training.run import REFIT_WEIGHTS, VALIDATION, WEIGHTS, Run, RunInfo
from training.weights import start_from

_EPOCH_SIZES = (560, 2400)  # unless it is set, an epoch shows each image twice, within these bounds
_REFIT_BELOW_IMAGES = 500
_REFIT_BELOW_AP50 = 0.97
_REFIT_EPOCH_SHARE = 0.5
_TINY_BOX_PX = 10
# Zoom would show ordinary coal as large as a labelled lump. So would moving it from near an angled camera to far.
_WHERE_SIZE_DECIDES = {"zoom": 1.05, "flips": "sideways", "uncropped_share": 0.6}
log = logging.getLogger(__name__)


def train(
    data: TrainingSet, settings: Settings, request: TrainingRequest, folder: Path, rng: np.random.Generator
) -> Run:
    detector = data.detector
    plan = data.detector.settings
    settings = suited(settings, data)
    log.info("Looking for %s at %dx%d, with a stride of %d", ", ".join(data.labels), *plan.input_px, plan.stride)
    network = new_network(lambda: starting_network(data, settings, request.init), settings, threads=0)
    task = DetectionTask(detector)
    objective = task.objective(network, data.validation)
    draw = task.drawer(data.training, settings, rng)
    history, kept_epoch = fit(network, draw, objective, settings, request.checkpoint("first", rng))
    network.save_weights(folder / WEIGHTS)
    matched, _ = task.score(network, data.validation)
    on_q15 = best_threshold_q15(matched, range(len(data.labels)))
    figures = detection_figures(matched, data.labels, data.normal, on_q15)
    everything = data.training + data.held_out
    refit_pays = len(everything) < _REFIT_BELOW_IMAGES and figures["ap50"] < _REFIT_BELOW_AP50
    run = Run.create(
        folder,
        "conveyor",
        data,
        plan,
        settings,
        familiar=picture_profiles(data.training, data.validation),
        refit=refit_pays if settings.refit is None else settings.refit,
        figures={"validation": figures, "held_out_by": data.held_out_by, "history": history},
    )
    if run.info.refit:
        log.info("Images are few: training on, with the validation images too")
        epochs = math.ceil(_REFIT_EPOCH_SHARE * settings.epochs)
        schedule = settings.model_copy(update={"epochs": epochs})
        draw = task.drawer(everything, settings, rng)
        fit(network, draw, replace(objective, averages=True), schedule, request.checkpoint("refit", rng))
        network.save_weights(folder / REFIT_WEIGHTS)
    save_samples(folder / VALIDATION, data.validation)
    plots = [
        precision_recall_plot(matched, data.labels, on_q15),
        sample_frames_plot([detector.enhanced(each.image) for each in data.validation], matched, data.labels, on_q15),
        learning_curves(
            history, kept_epoch, "Training pictures are augmented, and validation images are as they came."
        ),
    ]
    write_report(run, _notes(run.info, data) + data.remarks, plots)
    return run


def starting_network(data: TrainingSet, settings: Settings, init: Run | None) -> keras.Model:
    network = build_network(settings, data.detector.settings, len(data.labels))
    if init:
        start_from(init, load_network(init, init.final_weights), network, data.labels, CLASS_HEAD)
    if settings.backbone == "mobilenetv4" and not (init and init.info.settings["backbone"] == settings.backbone):
        mobilenet.load_imagenet(network, mobilenet.download_weights())
    return network


def suited(settings: Settings, data: TrainingSet) -> Settings:
    """The settings with what the data suggests, except for those that the user has set."""
    suggested: dict[str, object] = {"epoch_size": int(np.clip(2 * len(data.training), *_EPOCH_SIZES))}
    if size_decides(_boxes(data.training)):
        suggested |= _WHERE_SIZE_DECIDES
    return settings.unless_set(**suggested)


def _boxes(samples: Sequence[StoredSample]) -> Boxes:
    return np.concatenate([sample.truth.boxes for sample in samples])


def _notes(info: RunInfo, data: TrainingSet) -> list[str]:
    notes = []
    if info.refit:
        notes.append(
            "Images are few, so training then went on with the validation images too, and that network is flashed. "
            "These figures are from before."
        )
    if data.held_out_by == "runs":
        notes.append(
            "No group could be spared, so runs of neighbouring files were held out. If other files show the same "
            "scenes, these figures are too good: list each image's recording in groups.csv."
        )
    if not info.figures["validation"]["normal_images"]:
        notes.append(
            "Every validation image holds a fault, so false alarms went unmeasured. Add images of normal work."
        )
    unscored = [label for label in info.labels if label not in info.figures["validation"]["per_class"]]
    if unscored:
        notes.append(f"The validation images hold no {', '.join(unscored)}. Label more of them.")
    small = small_px(sides(_boxes(data.training)))
    if small < _TINY_BOX_PX:
        notes.append(
            f"A tenth of the boxes measure under {small:.0f} pixels in the network's input. Bring the camera "
            "closer, or raise input_px at the cost of a longer step."
        )
    return notes
