"""Tells from its files what kind of data a set is, and which application it suits."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from edge_app.apps.rivets.recorded_rows import is_scan
from firmware.labels import label_key
from hw.errors import InputError
from hw.image_file import is_image
from hw.sound_file import SUFFIXES as SOUND_SUFFIXES
from training.applications import recipe_of
from training.boiler.recipe import BoilerRecipe
from training.conveyor.recipe import ConveyorRecipe
from training.folders import visible_files
from training.rivets.recipe import RivetsRecipe
from training.sound.recipe import SoundRecipe

Kind = Literal["sound", "images", "scans"]


def kind_of_files(data: Path) -> Kind:
    """Images count last, since `collect` saves a picture beside sound and scans."""
    files = visible_files(data) if data.is_dir() else [data]
    if any(path.suffix.lower() in SOUND_SUFFIXES for path in files):
        return "sound"
    has_images = any(map(is_image, files))
    has_label_table = any(path.name.lower() == "labels.csv" for path in files)
    if any(map(is_scan, files)) and (has_label_table or not has_images):
        return "scans"
    if has_images:
        return "images"
    raise InputError(f"{data}: holds no sound, images or scans")


def kind_of_application(application: str) -> Kind:
    recipe = recipe_of(application)
    if isinstance(recipe, SoundRecipe):
        return "sound"
    if isinstance(recipe, ConveyorRecipe):
        return "images"
    if isinstance(recipe, RivetsRecipe):
        return "scans"
    raise InputError(f"--app {application}: `inspect` knows only applications for sound, images and scans")


def likely_application(kind: Kind, labels: Collection[str]) -> str:
    if kind == "images":
        return "conveyor"
    if kind == "scans":
        return "rivets"
    return "boiler" if BoilerRecipe.usual_normal[0] in map(label_key, labels) else "scalpel"
