"""Chooses the threshold of a model that judges each item once, with nothing to smooth."""

from typing import Any

from edge_app.core.ewma import Q15
from firmware.manifest import Q15_ONE, AlarmRule
from quantize.label_validator import LabelValidator
from quantize.validator import ConvertedModel
from training.metrics import item_figures
from training.release_data import ItemData
from training.run import RunInfo

_THRESHOLDS = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
_FALSE_ALARMS_PER_MISS = 10  # a good item set aside costs less than a defective one let through


class ItemValidator(LabelValidator):
    """Takes the threshold whose misses and false alarms cost least."""

    def __init__(self, data: ItemData, info: RunInfo) -> None:
        super().__init__(data, info)
        self._choose_label = data.choose_label

    def fit_rule(self, model: ConvertedModel) -> tuple[AlarmRule, dict[str, Any]]:
        thresholds_q15 = [round(share * Q15_ONE) for share in _THRESHOLDS]
        tried = {on_q15: self._figures(model.scores_q15, on_q15) for on_q15 in thresholds_q15}
        on_q15 = min(tried, key=lambda on: _FALSE_ALARMS_PER_MISS * tried[on]["missed"] + tried[on]["false_alarms"])
        rule = AlarmRule(alpha_q15=Q15_ONE, on_q15=on_q15, off_q15=on_q15 - 1, hold_ms=0)
        in_float = self._figures(Q15_ONE * model.float_scores, on_q15)
        return rule, {"float_accuracy": in_float["accuracy"], **tried[on_q15]}

    def _figures(self, scores_q15: Q15, on_q15: int) -> dict[str, Any]:
        predicted = [self._choose_label(scores, self._is_fault, on_q15) for scores in scores_q15]
        return item_figures(self._truth, predicted, self._info.labels, self._info.normal)
