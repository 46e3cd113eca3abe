"""What is wrong with a set, said before any time is spent on training."""

import logging
from collections.abc import Collection, Hashable, Iterable, Mapping

_ENOUGH_GROUPS = 4
_LOPSIDED = 10
_NAMED = 5
log = logging.getLogger(__name__)


def too_few(groups: Mapping[str, int], things: str, enough: int = _ENOUGH_GROUPS) -> list[str]:
    few = [f"{label} has {count}" for label, count in groups.items() if count < enough]
    remedy = f"The figures will say little about other days; aim for {enough} or more of each."
    return [f"Too few {things}: {listed(few)}. {remedy}"] if few else []


def lopsided(amounts: Mapping[str, float], unit: str) -> list[str]:
    most, least = max(amounts, key=amounts.__getitem__), min(amounts, key=amounts.__getitem__)
    if amounts[most] <= _LOPSIDED * amounts[least]:
        return []
    told = f"{most} has {amounts[most]:.0f} {unit}, and {least} only {amounts[least]:.3g}"
    return [f"Lopsided classes: {told}. The rare one may be learnt by heart; add more of it."]


def leaked(training: Iterable[tuple[Hashable, str]], validation: Iterable[tuple[Hashable, str]]) -> list[str]:
    """Each item is a fingerprint and a name."""
    names = dict(training)
    pairs = [f"{name} is {names[fingerprint]}" for fingerprint, name in validation if fingerprint in names]
    told = f"Duplicates between training and validation: {listed(pairs)}."
    return [f"{told} They are left out of validation, where they would flatter the model."] if pairs else []


def listed(things: Collection[str]) -> str:
    more = f" and {len(things) - _NAMED} more" if len(things) > _NAMED else ""
    return ", ".join(list(things)[:_NAMED]) + more


def say(remarks: list[str]) -> list[str]:
    for remark in remarks:
        log.warning("%s", remark)
    return remarks
