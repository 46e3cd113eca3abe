"""Whether input can be trusted, and is like that of the training. A network gives one of its labels to anything."""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware.manifest import Gaussian, InputProfile, Manifest

INPUT_CHECK_PERIOD_S = 0.2
ANY_LABEL = ""
_CHECKS = 7  # within two seconds, yet longer than a sneeze or a bang
_PROBLEM_FROM = 6  # bad checks among those
_TRUSTED_UP_TO = 2

StatsVector = NDArray[np.float32]


class InputStats(NamedTuple):
    """Statistics of the raw input, computed without the network."""

    vector: StatsVector
    flaw: str = ""  # a cause of ill health that shows without knowing the machine


class Distance:
    """The mean square of the statistics' distances from a centre, in standard deviations."""

    def __init__(self, spread: Gaussian) -> None:
        self._centre = np.array(spread.centre, np.float32)
        self._whitening = np.array(spread.whitening, np.float32)

    def __call__(self, vector: StatsVector) -> StatsVector:
        return np.square((vector - self._centre) @ self._whitening).mean(axis=-1)


class _Known:
    def __init__(self, familiar: InputProfile) -> None:
        self.usual_flaws = familiar.usual_flaws
        self._limit = familiar.limit
        self._lead_limit = familiar.lead_limit
        self._own = Distance(familiar.own)
        self._other = Distance(familiar.other) if familiar.other else None

    def is_strange(self, vector: StatsVector) -> bool:
        own = self._own(vector)
        return bool(own > self._limit or (self._other and own - self._other(vector) > self._lead_limit))


class InputCheck:
    """Compares the input's statistics with those of the training, and debounces what it finds wrong."""

    def __init__(self, manifest: Manifest | None) -> None:
        """Without a manifest, no input is unfamiliar."""
        profiles = manifest.familiar if manifest else {}
        self._known = {label: _Known(familiar) for label, familiar in profiles.items()}
        self._normal = manifest.normal if manifest else []
        self._recent: deque[str] = deque(maxlen=_CHECKS)
        self.cause = ""  # once it has lasted
        self.newest = ""

    def take(self, cause: str) -> None:
        """What the newest check found wrong, or "" if nothing."""
        self.newest = cause
        self._recent.append(cause)
        problems = Counter(filter(None, self._recent))
        if problems.total() <= _TRUSTED_UP_TO:
            self.cause = ""
        elif problems.total() >= _PROBLEM_FROM and problems[self.cause] <= 1:
            self.cause = problems.most_common(1)[0][0]

    def assume(self, cause: str) -> None:
        self._recent.extend([cause] * _CHECKS)
        self.cause = self.newest = cause

    def verdict(self, input_stats: InputStats, label: str) -> str:
        """`label` is what the model makes of this input."""
        known = self._known.get(label) or self._known.get(ANY_LABEL)
        if input_stats.flaw and not (known and input_stats.flaw in known.usual_flaws):
            return input_stats.flaw
        # Smoothed scores outlast their sound, so for a fault any known sound will do.
        candidates = [known] if known and label in self._normal else self._known.values()
        return "unfamiliar" if candidates and all(each.is_strange(input_stats.vector) for each in candidates) else ""
