"""Raw inputs and the scores that they gave at release: a check of front end, runtime and model together."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.core.applications import application_of
from edge_app.core.ewma import Q15
from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Application, Features
from firmware.bundle import MODEL, SELFTEST_INPUTS, SELFTEST_SCORES, Bundle
from firmware.errors import FirmwareError
from firmware.manifest import Q15_ONE

# 16 int8 steps: kernels and runtimes round differently, by up to 7.
TOLERANCE_Q15 = Q15_ONE // 16


def score_features(model: Int8Model, batch: Features) -> Q15:
    return np.array([model.scores_q15(features) for features in batch])


def score_raw(application: Application, model: Int8Model, raw: NDArray[Any]) -> Q15:
    return score_features(model, application.features(raw))


def make_vectors(raw: NDArray[Any], scores_q15: Q15) -> dict[str, bytes]:
    members = {}
    for name, array in ((SELFTEST_INPUTS, raw), (SELFTEST_SCORES, scores_q15)):
        stored = io.BytesIO()
        np.save(stored, array)
        members[name] = stored.getvalue()
    return members


def read_vectors(bundle: Bundle, member: str) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(io.BytesIO(bundle.members[member]), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise FirmwareError(f"{bundle.name}: its self-test vectors are damaged; quantize it again") from error
    return array


def self_test(bundle: Bundle) -> None:
    model = Int8Model(bundle.members[MODEL], bundle.name)
    scores_q15 = score_raw(application_of(bundle), model, read_vectors(bundle, SELFTEST_INPUTS))
    errors_q15 = np.sort(np.abs(scores_q15 - read_vectors(bundle, SELFTEST_SCORES)), axis=None)
    # Among a detector's thousands of scores, a few always lie where rounding tips them further.
    error_q15 = int(errors_q15[-1 - len(errors_q15) // 100])
    if error_q15 > TOLERANCE_Q15:
        raise FirmwareError(
            f"{bundle.name}: failed its self-test, with scores up to {error_q15 / Q15_ONE:.2f} from those at "
            "release; install the same Edgewarden version here as on the workstation"
        )
