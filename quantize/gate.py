"""The release gate: the reasons for which a model gets no bundle."""

import math
import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Features
from edge_app.offline.dry_run import run_dry_at_any_speed
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import InputError
from training.alarm_scoring import AlarmTally

_ALLOWED_LOSS = 0.01
_ONE_SIDED_95 = 1.645
# The share of faults flagged less the share of normal input flagged: 0 for a constant or a coin,
# whatever the mix of the data.
MIN_INFORMEDNESS = 0.2
_MIN_AP50 = 0.2

Flags = NDArray[np.bool_]


class GateError(InputError):
    """The model is not fit for a device. The message says why."""


def check_runs(content: bytes, extremes: Mapping[str, Features]) -> None:
    """Load and run the model on the device's runtime, in a child process, since a kernel may abort."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        stage = "while loading"
        try:
            floats = child.submit(_float_tensors, content).result()
            if floats:
                raise GateError(f"{len(floats)} tensors are still float, such as {floats[0]}")
            for name, features in extremes.items():
                stage = f"on {name}"
                child.submit(_invoke, content, features).result()
        except BrokenProcessPool as error:
            raise GateError(f"the runtime crashed {stage}") from error
        except FirmwareError as error:
            raise GateError(f"{stage}, {error}") from error


def check_flashes(bundle: Bundle) -> None:
    """Run the checks that `flash` and `bench` make of a bundle on any board and at any site."""
    try:
        run_dry_at_any_speed(bundle.signed(Ed25519PrivateKey.generate()), threads=1)  # a signature adds to its size
    except FirmwareError as error:
        raise GateError(f"no device would take it: {str(error).removeprefix(f'{bundle.name}: ')}") from error


def check_int8_loss(float_right: Flags, int8_right: Flags) -> None:
    """Refuse a loss of accuracy beyond chance. Only the examples on which the two models differ count."""
    lost = int((float_right & ~int8_right).sum())
    gained = int((int8_right & ~float_right).sum())
    count = len(float_right)
    if lost - gained > _ALLOWED_LOSS * count + _ONE_SIDED_95 * math.sqrt(lost + gained):
        raise GateError(
            f"int8 scores {int8_right.mean():.1%} against {float_right.mean():.1%} in float, a loss of more than "
            f"one point that {count} validation examples do not explain; train again with another seed"
        )


def check_ap_loss(float_ap50: float, int8_ap50: float, chance: float, images: int) -> None:
    """Refuse a loss of AP50 beyond `chance`, the bootstrap spread of the difference between the two."""
    if float_ap50 - int8_ap50 > _ALLOWED_LOSS + _ONE_SIDED_95 * chance:
        raise GateError(
            f"int8 has an AP50 of {int8_ap50:.3f} against {float_ap50:.3f} in float, a loss of more than one point "
            f"that {images} validation images do not explain; train again with another seed"
        )


def check_finds_faults(ap50: float) -> None:
    if ap50 < _MIN_AP50:
        raise GateError(
            f"the model is of no use: its AP50 on faults is {ap50:.3f}; check the labels, add images or train longer"
        )


def check_tells_faults(is_fault: Flags, says_fault: Flags) -> None:
    _check_informed("the model", float(says_fault[is_fault].mean()), float(says_fault[~is_fault].mean()))


def check_alarm_is_useful(tally: AlarmTally) -> None:
    _check_informed("its best alarm rule", *alarm_shares(tally))


def alarm_shares(tally: AlarmTally) -> tuple[float, float]:
    """The share of faults for which the alarm rose (one that never clears gets none), and of normal time in alarm."""
    return len(tally.reactions_s) / tally.faults.total(), tally.alarmed_normal_s / tally.normal_s


def _check_informed(subject: str, on_faults: float, on_normal: float) -> None:
    if on_faults - on_normal < MIN_INFORMEDNESS:
        raise GateError(
            f"{subject} is of no use: it flags {on_faults:.0%} of faults and {on_normal:.0%} of normal input; "
            "check the labels, add recordings or train for longer"
        )


def _float_tensors(content: bytes) -> list[str]:
    return Int8Model(content, "int8").float_tensors()


def _invoke(content: bytes, features: Features) -> None:
    Int8Model(content, "int8").scores_q15(features)
