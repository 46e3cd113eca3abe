"""The list of applications that can be trained."""

from hw.errors import InputError
from training.boiler.recipe import BoilerRecipe
from training.conveyor.recipe import ConveyorRecipe
from training.recipe import Recipe
from training.rivets.recipe import RivetsRecipe
from training.scalpel.recipe import ScalpelRecipe

_LISTED: tuple[Recipe, ...] = (ScalpelRecipe(), ConveyorRecipe(), BoilerRecipe(), RivetsRecipe())
RECIPES = {recipe.name: recipe for recipe in _LISTED}


def recipe_of(application: str) -> Recipe:
    if application not in RECIPES:
        raise InputError(f"'{application}' is not an application; choose from {', '.join(RECIPES)}")
    return RECIPES[application]
