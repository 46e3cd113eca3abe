"""The compact form in which scores are kept: only which of the dial's thresholds each one has reached."""

from dataclasses import dataclass

import numpy as np

from edge_app.core.dial import SENSITIVITIES, Dial, DialLimits
from firmware.manifest import AlarmRule, Record

BREAK = -1  # the level of a stretch that was not judged, after which a fault has to be confirmed anew

# The rows of the three kinds. `at_s` is when each begins.
RUN = np.dtype([("at_s", "f8"), ("lasted_s", "f4"), ("decisions", "u4"), ("level", "i1"), ("fault", "u2")])
ITEM = np.dtype([("at_s", "f8"), ("sensitivity", "u1"), ("sure_s", "f4")])
DISTANCE = np.dtype([("at_s", "f8"), ("distance", "f4")])


class Scale(Record):
    """What a model's kept scores mean. Scores of one scale say nothing about another."""

    model: str
    rule: AlarmRule  # the bundle's own
    fitted_hop_s: float
    hop_s: float
    limits: DialLimits

    def rule_for(self, dial: Dial) -> AlarmRule:
        return dial.applied_to(self.rule, self.limits)

    def rules(self) -> list[AlarmRule]:
        """One for each sensitivity, the calmest first."""
        return [self.rule_for(Dial(sensitivity=sensitivity)) for sensitivity in SENSITIVITIES]

    def thresholds_q15(self) -> list[int]:
        """All that the dial can set, rising. A score's level is the number of these that it has reached."""
        return sorted({threshold for rule in self.rules() for threshold in (rule.on_q15, rule.off_q15)})


@dataclass(frozen=True, eq=False)
class Scores:
    """A stretch of one monitor's scores."""

    scale: Scale | None  # None without a model that can be tuned
    baseline: str  # names what the distances are from
    runs: np.ndarray  # of RUN: successive decisions at one level, and with one leading fault
    items: np.ndarray  # of ITEM: how long a lump or a rivet stayed at each on-threshold that it reached
    distances: np.ndarray  # of DISTANCE

    @property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.runs, self.items, self.distances

    @property
    def row_count(self) -> int:
        return sum(map(len, self.tables))
