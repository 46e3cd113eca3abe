"""Replay from Python. It needs nothing from the `train` extra."""

import math
from array import array
from dataclasses import dataclass, field
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_app.config.device import load_config
from edge_app.offline.replay import Replayer
from edgewarden.model_files import read_model_and_baseline
from edgewarden.recordings import recordings_at
from firmware.errors import FirmwareError
from firmware.manifest import Q15_ONE, UNUSUAL
from hw.errors import InputError
from hw.source import Block, Source

__all__ = ["FirmwareError", "InputError", "Model", "Result", "load"]


@dataclass(frozen=True, eq=False)
class Result:
    """What a monitor made of a recording. It has scores if it has a model, and distances if it has a baseline."""

    events: list[dict[str, Any]] = field(repr=False)
    """As `edgewarden replay --json` prints them."""
    labels: list[str]
    """The model's labels, which name the columns of `scores`."""
    times_s: NDArray[np.float64] = field(repr=False)
    """The position in the recording of each decision. Input that cannot be judged, such as silence, gives none."""
    scores: NDArray[np.float32] = field(repr=False)
    """The model's scores from 0 to 1, before smoothing. A detector's is that of its surest box for the label."""
    alarm_scores: NDArray[np.float32] = field(repr=False)
    """The score that the alarm rule compared with its thresholds at each decision."""
    threshold: float
    """The alarm score that an alarm needs, at the monitor's sensitivity. NaN without a model."""
    duration_s: float
    distance_times_s: NDArray[np.float64] = field(repr=False)
    """The position of each distance. There are two a second, but none for rest or for input that cannot be judged."""
    distances: NDArray[np.float32] = field(repr=False)
    """How unlike the baseline the two seconds before each of those times were."""
    distance_limit: float
    """The distance beyond which sound is unusual, at the monitor's sensitivity. NaN without a baseline."""

    @property
    def alarms(self) -> list[dict[str, Any]]:
        """The events of the kind `alarm`."""
        return [event for event in self.events if event["kind"] == "alarm"]


class Model:
    """A bundle, a baseline or both, ready to replay. Get one from `load`, and use it in one thread at a time."""

    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer
        manifest = replayer.manifest
        self.application: str = manifest.application if manifest else ""
        self.version: str = manifest.model_version if manifest else ""
        self.labels: list[str] = list(manifest.labels) if manifest else []
        self.faults: list[str] = manifest.faults if manifest else [UNUSUAL]
        self.baseline_version: str = replayer.baseline.version if replayer.baseline else ""

    def __repr__(self) -> str:
        baseline = f"baseline {self.baseline_version}" if self.baseline_version else ""
        return f"<edgewarden.Model {' '.join(filter(None, (self.application, self.version, baseline)))}>"

    def replay(self, recording: str | PathLike[str] | ArrayLike, rate_hz: float | None = None) -> Result:
        """Play a file, or input that is in memory, through a monitor that starts afresh.

        `rate_hz` is for input in memory: its samples, frames or readings a second. Sound needs it.
        Raises InputError if the recording cannot be read or does not suit the model.
        """
        replayer = self._replayer
        events: list[dict[str, Any]] = []
        times_s = array("d")
        scores_q15 = array("i")
        alarm_scores = array("f")
        distance_times_s = array("d")
        distances = array("f")
        for step in replayer.play(self._open(recording, rate_hz)):
            events += map(dict, replayer.payloads(step))
            if step.decision:
                times_s.append(step.at_s)
                scores_q15.extend(step.decision.scores_q15.tolist())
                alarm_scores.append(step.decision.alarm_score)
            if step.observed and step.observed.distance is not None:
                distance_times_s.append(step.at_s)
                distances.append(step.observed.distance)
        labels = list(replayer.manifest.labels) if replayer.manifest else []
        return Result(
            events=events,
            labels=labels,
            times_s=np.array(times_s, np.float64),
            scores=np.array(scores_q15, np.float32).reshape(len(times_s), len(labels)) / np.float32(Q15_ONE),
            alarm_scores=np.array(alarm_scores, np.float32),
            threshold=next((rule.on_q15 / Q15_ONE for rule in replayer.rules.values()), math.nan),
            duration_s=replayer.position_s,
            distance_times_s=np.array(distance_times_s, np.float64),
            distances=np.array(distances, np.float32),
            distance_limit=next(iter(replayer.distance_limits.values()), math.nan),
        )

    def _open(self, recording: object, rate_hz: float | None) -> Source[Block]:
        if not isinstance(recording, str | PathLike):
            return self._replayer.open_array(recording, rate_hz)
        path = Path(fsdecode(recording))
        if rate_hz is not None:
            raise InputError(f"{path}: a file has its own rate; leave out rate_hz")
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        first = recordings_at(path, self._replayer)[0]
        if first.path != path:
            raise InputError(f"{path}: is a folder of recordings; replay each file, or use `edgewarden replay`")
        return first.open()


def load(
    path: str | PathLike[str],
    *,
    baseline: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    monitor: str | None = None,
) -> Model:
    """Open a bundle from `edgewarden quantize`, or a baseline from `edgewarden learn`, or with `baseline` both.

    A bundle's hashes are checked, and its signature is not.
    With `config`, a device.toml, the model runs with the settings of its monitor; `monitor` names one of several.
    Raises FirmwareError if the bundle is damaged, InputError for a bad baseline or config, and OSError for a
    missing file.
    """
    bundle, learnt = read_model_and_baseline(Path(path), None if baseline is None else Path(baseline))
    if config is None:
        if monitor is not None:
            raise InputError("`monitor` names a monitor of a device.toml; give that file as `config` too")
        return Model(Replayer(bundle, baseline=learnt))
    device = load_config(Path(config))
    chosen = device.match_monitors(monitor or "*")
    if len(chosen) > 1:
        names = ", ".join(each.name for each in chosen)
        raise InputError(f"{config}: has the monitors {names}; name one with monitor=")
    return Model(Replayer.for_device(bundle, device.device, chosen, learnt))
