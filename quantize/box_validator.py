"""Checks an object detector on its validation images, and chooses its confidence threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.detector import CONFIDENCE
from edge_app.core.ewma import Q15
from firmware.manifest import Q15_ONE, AlarmRule
from quantize import gate
from quantize.validator import ConvertedModel, Validator
from training.images.holdout import BoxData
from training.images.scoring import (
    MatchedImage,
    best_threshold_q15,
    curve,
    detection_figures,
    fault_scores,
    match_scores,
    mean_ap50,
    to_q15,
)
from training.run import RunInfo

_RESAMPLES = 60
_HEADROOM_Q15 = Q15_ONE // 10  # above the highest score in an image that holds no fault
_HEADROOM_COSTS_RECALL = 0.05  # at most; or one mislabelled image would leave the monitor blind
_ALPHA_Q15 = Q15_ONE // 8  # for 40 ms. A mistake lasts a few frames, and an object is in view for a second or more
_HOLD_MS = 600


class BoxValidator(Validator):
    """Judges a detector by its AP50."""

    def __init__(self, data: BoxData, info: RunInfo) -> None:
        self._data = data
        self._info = info
        self._faults = [index for index, label in enumerate(info.labels) if label not in info.normal]

    def check(self, model: ConvertedModel) -> None:
        in_float = self._matched(to_q15(model.float_scores))
        in_int8 = self._matched(model.scores_q15)
        draws = np.random.default_rng(0).integers(len(in_int8), size=(_RESAMPLES, len(in_int8)))
        losses = [mean_ap50([in_float[i] for i in draw]) - mean_ap50([in_int8[i] for i in draw]) for draw in draws]
        gate.check_ap_loss(mean_ap50(in_float), mean_ap50(in_int8), float(np.std(losses)), len(in_int8))
        gate.check_finds_faults(curve(in_int8, self._faults).average_precision)

    def fit_rule(self, model: ConvertedModel) -> tuple[AlarmRule, dict[str, Any]]:
        matched = self._matched(model.scores_q15)
        rule = fit_box_rule(matched, self._faults)
        return rule, {
            "float_ap50": round(mean_ap50(self._matched(to_q15(model.float_scores))), 5),
            **detection_figures(matched, self._info.labels, self._info.normal, rule.on_q15),
        }

    def selftest_inputs(self, model: ConvertedModel) -> NDArray[Any]:
        """The image with the surest box, and its mirror image."""
        image = self._data.examples[model.scores_q15[..., CONFIDENCE].max(axis=1).argmax()]
        return np.stack((image, image[:, ::-1]))

    def _matched(self, scores_q15: Q15) -> list[MatchedImage]:
        return match_scores(self._data.detector, scores_q15, self._data.samples)


def fit_box_rule(images: Sequence[MatchedImage], faults: Sequence[int]) -> AlarmRule:
    """The threshold with the best F1, raised to a half and until images without a fault stay well below it."""
    best_q15 = best_threshold_q15(images, faults)
    points = curve(images, faults)
    has_fault, top_q15 = fault_scores(images, faults)
    least_recall = (1 - _HEADROOM_COSTS_RECALL) * points.at(best_q15)[1]
    # An hour of video holds worse than the worst of a hundred stills.
    raised = (Q15_ONE // 2, *(int(top) + _HEADROOM_Q15 for top in top_q15[~has_fault]))
    on_q15 = max([best_q15, *(each for each in raised if each < Q15_ONE and points.at(each)[1] >= least_recall)])
    return AlarmRule(alpha_q15=_ALPHA_Q15, on_q15=on_q15, off_q15=on_q15 // 2, hold_ms=_HOLD_MS)
