"""Finds the training side of the installed applications by their entry points."""

from functools import cache
from importlib.metadata import entry_points

from hw.errors import InputError
from training.recipe import Recipe

ENTRY_POINT_GROUP = "edgewarden.recipes"


def trainable_applications() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


@cache
def recipe_of(application: str) -> Recipe:
    if application not in trainable_applications():
        raise InputError(f"'{application}' is not an application; choose from {', '.join(trainable_applications())}")
    return entry_points(group=ENTRY_POINT_GROUP)[application].load()()
