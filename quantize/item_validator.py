"""The exam for a model that judges each item once, with nothing to smooth."""

from typing import Any

from numpy.typing import NDArray

from edge_app.apps.rivets.plates import choose_label
from edge_app.core.ewma import Q15
from edge_app.core.inference import Int8Model
from firmware.manifest import Q15_ONE, AlarmRule
from quantize.label_validator import LabelValidator
from training.metrics import item_figures

_THRESHOLDS = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
_FALSE_ALARMS_PER_MISS = 10  # a sound plate set aside costs less than a cracked one let through


class ItemValidator(LabelValidator):
    def fit(self, model: Int8Model, float_scores: NDArray[Any], scores_q15: Q15) -> tuple[AlarmRule, dict[str, Any]]:
        def figures_at(on_q15: int, all_scores: Q15 = scores_q15) -> dict[str, Any]:
            predicted = [choose_label(scores, self._is_fault, on_q15) for scores in all_scores]
            return item_figures(self._truth, predicted, self._info.labels, self._info.normal)

        tried = {on_q15: figures_at(on_q15) for on_q15 in (round(share * Q15_ONE) for share in _THRESHOLDS)}
        on_q15 = min(tried, key=lambda on: _FALSE_ALARMS_PER_MISS * tried[on]["missed"] + tried[on]["false_alarms"])
        rule = AlarmRule(alpha_q15=Q15_ONE, on_q15=on_q15, off_q15=on_q15 - 1, hold_ms=0)
        return rule, {"float_accuracy": figures_at(on_q15, Q15_ONE * float_scores)["accuracy"], **tried[on_q15]}
