"""Finds the training side of the installed applications by their entry points."""

from functools import cache

from edge_app.core.applications import ordered_entry_points, plugin_named, plugins
from hw.errors import InputError
from training.recipe import Recipe

ENTRY_POINT_GROUP = "edgewarden.recipes"


def trainable_applications() -> list[str]:
    """Those that have a recipe, and whose plugin loads."""
    with_recipe = {entry_point.name for entry_point in ordered_entry_points(ENTRY_POINT_GROUP)}
    return [name for name in plugins() if name in with_recipe]


@cache
def recipe_of(application: str) -> Recipe:
    for entry_point in ordered_entry_points(ENTRY_POINT_GROUP):
        if entry_point.name == application:
            plugin_named(application)  # its model would be of no use if the device's side did not load
            return entry_point.load()()
    raise InputError(f"'{application}' is not an application; choose from {', '.join(trainable_applications())}")
