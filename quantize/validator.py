"""What a release asks about a model's answers, whether they are labels or boxes."""

from typing import Any, Protocol

from numpy.typing import NDArray

from edge_app.core.ewma import Q15
from edge_app.core.inference import Int8Model
from firmware.manifest import AlarmRule


class Validator(Protocol):
    """Scores are for the release data's examples. A failed check raises GateError."""

    def check(self, float_scores: NDArray[Any], scores_q15: Q15) -> None: ...

    def fit(self, model: Int8Model, float_scores: NDArray[Any], scores_q15: Q15) -> tuple[AlarmRule, dict[str, Any]]:
        """The alarm rule, and the figures for the manifest."""

    def selftest_inputs(self, scores_q15: Q15) -> NDArray[Any]:
        """A few raw inputs, all of one shape."""
