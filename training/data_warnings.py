"""Warnings about a data set, given before any time is spent on training."""

import logging
from collections.abc import Collection, Hashable, Iterable, Mapping

_ENOUGH_GROUPS = 4
_MOST_IMBALANCE = 10
_MOST_LISTED = 5
log = logging.getLogger(__name__)


def too_few(groups: Mapping[str, int], things: str, enough: int = _ENOUGH_GROUPS) -> list[str]:
    few = [f"{label} has {count}" for label, count in groups.items() if count < enough]
    remedy = f"The figures will say little about other days; aim for {enough} or more of each."
    return [f"Too few {things}: {listed(few)}. {remedy}"] if few else []


def imbalanced(amounts: Mapping[str, float], unit: str) -> list[str]:
    most = max(amounts, key=amounts.__getitem__)
    least = min(amounts, key=amounts.__getitem__)
    if amounts[most] <= _MOST_IMBALANCE * amounts[least]:
        return []
    finding = f"{most} has {amounts[most]:.0f} {unit}, and {least} only {amounts[least]:.3g}"
    return [f"Lopsided classes: {finding}. The rare one may be learnt by heart; add more of it."]


def duplicates_across_split(
    training: Iterable[tuple[Hashable, str]], validation: Iterable[tuple[Hashable, str]]
) -> list[str]:
    """A warning if validation has copies of training items. Each item is a fingerprint and a name."""
    names = dict(training)
    pairs = [f"{name} is {names[fingerprint]}" for fingerprint, name in validation if fingerprint in names]
    finding = f"Duplicates between training and validation: {listed(pairs)}."
    return [f"{finding} They are left out of validation, where they would flatter the model."] if pairs else []


def listed(things: Collection[str]) -> str:
    more = f" and {len(things) - _MOST_LISTED} more" if len(things) > _MOST_LISTED else ""
    return ", ".join(list(things)[:_MOST_LISTED]) + more


def log_remarks(remarks: list[str]) -> list[str]:
    for remark in remarks:
        log.warning("%s", remark)
    return remarks
