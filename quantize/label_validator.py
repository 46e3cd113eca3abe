"""The checks that suit any model with one score for each label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantize import gate
from quantize.validator import ConvertedModel, Validator
from training.metrics import credited
from training.release_data import LabelData
from training.run import RunInfo


class LabelValidator(Validator):
    """The base of the validators for streams and for items: all that needs no alarm rule."""

    def __init__(self, data: LabelData, info: RunInfo) -> None:
        self._truth = data.truth
        self._examples = data.examples
        self._info = info
        self._is_fault = np.array([label not in info.normal for label in info.labels])

    def check(self, model: ConvertedModel) -> None:
        gate.check_int8_loss(self._is_right(model.float_scores), self._is_right(model.scores_q15))
        gate.check_tells_faults(self._is_fault[self._truth], self._is_fault[model.scores_q15.argmax(axis=1)])

    def selftest_inputs(self, model: ConvertedModel) -> NDArray[Any]:
        """Each label's clearest example: an uncertain one would differ between runtimes by rounding alone."""
        return self._examples[model.scores_q15.argmax(axis=0)]

    def _is_right(self, scores: NDArray[Any]) -> gate.Flags:
        return np.equal(credited(self._truth, scores.argmax(axis=1), self._info.labels), self._truth)
