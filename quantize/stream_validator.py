"""Fits and scores the alarm of a model whose successive scores are smoothed."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Application
from edge_app.core.monitor import Monitor
from edge_app.offline.selftest import score_features
from firmware.bundle import Bundle
from firmware.manifest import AlarmRule
from quantize import alarm_fit, gate
from quantize.label_validator import LabelValidator
from quantize.validator import ConvertedModel
from training.alarm_scoring import AlarmTally, LabelledStream, score_stream
from training.metrics import classification_figures
from training.release_data import StreamData
from training.run import RunInfo
from training.traces import trace_of


class StreamValidator(LabelValidator):
    """Searches for the alarm rule on recorded scores, and then measures that rule with the device's whole monitor."""

    def __init__(self, data: StreamData, info: RunInfo, application: Application) -> None:
        super().__init__(data, info)
        self._data = data
        self._application = application
        self._fit: alarm_fit.Fit | None = None

    def fit_rule(self, model: ConvertedModel) -> tuple[AlarmRule, dict[str, Any]]:
        data = self._data
        info = self._info
        score = partial(score_features, Int8Model(model.content, "int8"))
        streams = _with_progress([*data.streams, *data.rooms], "Fitting the alarm rule")
        traces = [trace_of(stream, self._application, score, info.labels, info.normal) for stream in streams]
        count = len(data.streams)
        fit = alarm_fit.fit_rule(traces[:count], info.normal, self._application.hop_s, data.timing, traces[count:])
        self._fit = fit
        gate.check_alarm_is_useful(fit.tally)
        return fit.rule, {
            "float_accuracy": round(float(self._is_right(model.float_scores).mean()), 5),
            **classification_figures(data.truth, model.scores_q15.argmax(axis=1), info.labels),
        }

    def monitor_figures(self, bundle: Bundle) -> dict[str, Any]:
        monitor = Monitor(bundle)
        with_machine = self._tally(monitor, "Scoring the alarm")
        rooms = AlarmTally()
        for stream in self._data.rooms:
            score_stream(monitor, stream, rooms)
        return {
            **with_machine.figures(self._data.distinct_normal_s),
            "rooms": {"count": len(self._data.rooms), "alarmed": rooms.alarmed_spans},
            "quicker_rules": self._quicker_rules(bundle, with_machine),
        }

    def selftest_inputs(self, model: ConvertedModel) -> NDArray[Any]:
        """Only for the labels that were recorded: NO_MACHINE has no clear example."""
        return super().selftest_inputs(model._replace(scores_q15=model.scores_q15[:, np.unique(self._truth)]))

    def _tally(self, monitor: Monitor, description: str) -> AlarmTally:
        tally = AlarmTally()
        for stream in _with_progress(self._data.streams, description):
            score_stream(monitor, self._data.as_sensor_input(stream), tally)
        return tally

    def _quicker_rules(self, bundle: Bundle, chosen: AlarmTally) -> list[dict[str, float]]:
        """A pass of the monitor is slow, so they get one only where it has counted otherwise than the search."""
        assert self._fit
        is_search_exact = chosen.false_alarms == self._fit.tally.false_alarms
        figures = []
        for rule, reaction_ms, false_alarms in self._fit.quicker:
            if not is_search_exact:
                manifest = bundle.manifest.model_copy(update={"alarm_rule": rule})
                monitor = Monitor(Bundle.create(bundle.name, manifest, bundle.members))
                false_alarms = self._tally(monitor, "Scoring a quicker rule").false_alarms
            figures.append({"reaction_ms": reaction_ms, "false_alarms": false_alarms})
        return figures


def _with_progress(streams: Sequence[LabelledStream], description: str) -> Iterable[LabelledStream]:
    return tqdm(streams, desc=description, unit="stream", file=sys.stderr, disable=None)
