"""The reaction time for the training report, before there is an int8 model or a fitted rule."""

from typing import Any

import numpy as np

from edge_app.alarm import Alarm
from edge_app.site import ANYWHERE
from firmware.manifest import Q15_ONE, AlarmRule
from training.sound.augment import Mixer
from training.sound.data import TrainingSet
from training.streams import Tally, note_change

_ONSETS = 20


def float_reaction(network: Any, data: TrainingSet[Any], mixer: Mixer, confirm_s: float) -> dict[str, Any]:
    rule = AlarmRule(
        alpha_q15=Q15_ONE, on_q15=Q15_ONE // 2, off_q15=Q15_ONE // 4, hold_ms=0, confirm_ms=round(1000 * confirm_s)
    )
    is_fault, tally = np.array([label not in data.normal for label in data.labels]), Tally()
    for stream in mixer.streams(data.labels, _ONSETS, confirm_s):
        front_end, alarm = data.application.front_end(ANYWHERE), Alarm(rule, data.application.hop_s)
        windows = [each for block in stream.blocks for each in front_end.push(block) if each.features is not None]
        changes_s: list[float] = []
        scores = network.predict_on_batch(np.stack([each.features for each in windows])) if windows else []
        for window, row in zip(windows, scores, strict=True):
            alarm.update(np.rint(Q15_ONE * row[is_fault]).astype(int).tolist())
            note_change(changes_s, alarm.fault is not None, window.at_s)
        tally.add(stream.spans, data.normal, changes_s)
    return {key: value for key, value in tally.figures().items() if key in ("faults", "missed", "reaction_ms")}
