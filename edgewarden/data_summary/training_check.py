"""Prepares a data set as `train` would, to hear its warnings, and stops before any training."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hw.errors import InputError
from training.applications import recipe_of
from training.conveyor import data as conveyor_data
from training.conveyor.recipe import ConveyorRecipe
from training.request import TrainingRequest
from training.rivets import data as rivet_data
from training.rivets.recipe import RivetsRecipe
from training.sound import data as sound_data
from training.sound.recipe import SoundRecipe


class TrainingCheck(NamedTuple):
    """What `train` would say of a data set with its default settings."""

    warnings: list[str]
    refusal: str | None  # why it would stop


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def captured_warnings() -> Iterator[list[str]]:
    """What the training code logs goes into this list, and not to the terminal."""
    logger = logging.getLogger("training")
    collector = _Collector()
    propagated = logger.propagate
    logger.addHandler(collector)
    logger.propagate = False
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
        logger.propagate = propagated


def check_training(application: str, request: TrainingRequest, likely_normal: str | None) -> TrainingCheck:
    """If `train` would stop only for the lack of --normal, that is a warning, and the check goes on with a guess."""
    check = _try_to_prepare(application, request)
    if check.refusal is None or "say with --normal" not in check.refusal or likely_normal is None:
        return check
    with_normal = _try_to_prepare(application, replace(request, normal=[likely_normal]))
    return with_normal._replace(warnings=[check.refusal, *with_normal.warnings])


def _try_to_prepare(application: str, request: TrainingRequest) -> TrainingCheck:
    with captured_warnings() as warnings:
        try:
            _prepare(application, request)
        except InputError as error:
            return TrainingCheck(warnings, str(error))
    return TrainingCheck(warnings, None)


def _prepare(application: str, request: TrainingRequest) -> None:
    recipe = recipe_of(application)
    if isinstance(recipe, SoundRecipe):
        settings = recipe.settings_type.model_validate({})
        planner = recipe.front_end_planner(settings)
        sound_data.prepare(request, planner, recipe.usual_normal, np.random.default_rng(settings.seed))
    elif isinstance(recipe, ConveyorRecipe):
        image_settings = recipe.settings_type.model_validate({})
        conveyor_data.prepare(request, image_settings, np.random.default_rng(image_settings.seed))
    elif isinstance(recipe, RivetsRecipe):
        scan_settings = recipe.settings_type.model_validate({})
        rivet_data.prepare(request, scan_settings, np.random.default_rng(scan_settings.seed))
