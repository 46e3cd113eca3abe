"""The steps of a release that depend on the kind of model: one for streams, for single items or for boxes."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from edge_app.core.ewma import Q15
from firmware.bundle import Bundle
from firmware.manifest import AlarmRule


class ConvertedModel(NamedTuple):
    """An int8 model, with its scores and the float network's for the release data's examples."""

    content: bytes
    scores_q15: Q15
    float_scores: NDArray[Any]


class Validator(Protocol):
    """Tests a model on a run's held-out data. A failed check raises GateError."""

    def check(self, model: ConvertedModel) -> None:
        """See that the model is of use, and that int8 has cost it little."""

    def fit_rule(self, model: ConvertedModel) -> tuple[AlarmRule, dict[str, Any]]:
        """The alarm rule, and the figures for the manifest that come with choosing it."""

    def monitor_figures(self, bundle: Bundle) -> dict[str, Any]:
        """The figures that only a running monitor can give. `bundle` has the fitted rule."""
        return {}

    def selftest_inputs(self, model: ConvertedModel) -> NDArray[Any]:
        """A few raw inputs, all of one shape."""
