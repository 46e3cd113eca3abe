"""The exam for a model that gives one score per label."""

import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.core.ewma import Q15
from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Application
from edge_app.offline.selftest import score_features
from firmware.manifest import AlarmRule
from quantize import gate
from quantize.alarm_fit import fit_rule
from training.metrics import classification_figures, credited
from training.recipe import ItemData, StreamData
from training.run import RunInfo
from training.traces import trace_of


class LabelValidator:
    """The part that needs no alarm rule."""

    def __init__(self, data: ItemData, info: RunInfo) -> None:
        self._truth, self._examples, self._info = data.truth, data.examples, info
        self._is_fault = np.array([label not in info.normal for label in info.labels])

    def check(self, float_scores: NDArray[Any], scores_q15: Q15) -> None:
        gate.check_int8_loss(self._is_right(float_scores), self._is_right(scores_q15))
        gate.check_tells_faults(self._is_fault[self._truth], self._is_fault[scores_q15.argmax(axis=1)])

    def _is_right(self, scores: NDArray[Any]) -> gate.Flags:
        return np.equal(credited(self._truth, scores.argmax(axis=1), self._info.labels), self._truth)

    def selftest_inputs(self, scores_q15: Q15) -> NDArray[Any]:
        """Each label's clearest example: an uncertain one would differ between runtimes by rounding alone."""
        return self._examples[scores_q15.argmax(axis=0)]


class StreamValidator(LabelValidator):
    def __init__(self, data: StreamData, info: RunInfo, application: Application) -> None:
        super().__init__(data, info)
        self._data, self._application = data, application

    def selftest_inputs(self, scores_q15: Q15) -> NDArray[Any]:
        """NO_MACHINE has no recording, and so no clear example."""
        return super().selftest_inputs(scores_q15[:, np.unique(self._truth)])

    def fit(self, model: Int8Model, float_scores: NDArray[Any], scores_q15: Q15) -> tuple[AlarmRule, dict[str, Any]]:
        data, info = self._data, self._info
        streams = tqdm(
            [*data.streams, *data.rooms], desc="Fitting the alarm rule", unit="stream", file=sys.stderr, disable=None
        )
        traces = [
            trace_of(stream, self._application, partial(score_features, model), info.labels, info.normal)
            for stream in streams
        ]
        count = len(data.streams)
        fit = fit_rule(traces[:count], info.normal, self._application.hop_s, data.timing, rooms=traces[count:])
        gate.check_alarm_is_useful(fit.tally)
        return fit.rule, {
            "float_accuracy": round(float(self._is_right(float_scores).mean()), 5),
            **classification_figures(data.truth, scores_q15.argmax(axis=1), info.labels),
            **fit.tally.figures(data.distinct_normal_s),
            "quicker_rules": fit.quicker,
            "rooms": {"count": len(data.rooms), "alarmed": fit.alarmed_rooms},
        }
