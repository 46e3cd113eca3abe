"""From one rivet's scores to its label, type and grade."""

import re

import numpy as np
from numpy.typing import NDArray

from edge_app.core.ewma import Q15

_GRADED = re.compile(
    r"(.+?)[\s_,(-]+(mild|slight|light|minor|small|moderate|medium|severe|heavy|major|large|\d)\)?", re.IGNORECASE
)
_GRADE_WORD = re.compile(r"[\W_]+(grade|level)$", re.IGNORECASE)


def type_and_grade(label: str) -> tuple[str, str | None]:
    """Splits a label such as axial_severe. One that ends in no grade is all type."""
    graded = _GRADED.fullmatch(label)
    if not graded:
        return label, None
    return _GRADE_WORD.sub("", graded[1]), graded[2]


def choose_label(scores_q15: Q15, is_fault: NDArray[np.bool_], on_q15: int) -> int:
    """A rivet passes only if all its faults together stay below the threshold."""
    is_defective = scores_q15[is_fault].sum() >= on_q15
    candidates = is_fault if is_defective else ~is_fault
    return int(np.where(candidates, scores_q15, -1).argmax())
