"""The held-out data that a classifier's recipe hands to `quantize`: streams or single items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_app.core.ewma import Q15
from training.alarm_scoring import LabelledStream
from training.recipe import AlarmTiming, ReleaseData


@dataclass(frozen=True)
class LabelData(ReleaseData):
    """Examples with one label each: what `StreamData` and `ItemData` share."""

    truth: NDArray[np.int64]


@dataclass(frozen=True)
class StreamData(LabelData):
    """For a model whose successive scores are smoothed into an alarm. Each stream is read more than once."""

    streams: Sequence[LabelledStream]
    distinct_normal_s: float  # how much normal input the streams were made from
    timing: AlarmTiming
    rooms: Sequence[LabelledStream] = ()  # with no machine in them
    # Hides what the input check would notice of how a stream was made. The rule is fitted without it.
    as_sensor_input: Callable[[LabelledStream], LabelledStream] = lambda stream: stream


@dataclass(frozen=True)
class ItemData(LabelData):
    """For a model that judges each item once."""

    # The device's own decision: a label's index, from an item's scores, which labels are faults, and the threshold
    choose_label: Callable[[Q15, NDArray[np.bool_], int], int]
