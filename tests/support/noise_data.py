"""Small sound data sets of white noise."""

import numpy as np
import soundfile

from training.request import TrainingRequest
from training.run import Source
from training.scalpel.recipe import ScalpelRecipe
from training.scalpel.settings import Settings
from training.scalpel.simulator import NORMAL
from training.sound.data import prepare

RATE_HZ = 8000


def write(folder, label, seeds, seconds=3, gain=0.1):
    (folder / label).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        sound = np.random.default_rng(seed).normal(0, gain, seconds * RATE_HZ).clip(-1, 1)
        soundfile.write(folder / label / f"{seed}.wav", sound, RATE_HZ)


def prepared(*folders, seed=0, usual_normal_for_s=None, **more):
    request = TrainingRequest([Source(path=folder) for folder in folders], **more)
    planner = ScalpelRecipe().front_end_planner(Settings())
    return prepare(request, planner, NORMAL, np.random.default_rng(seed), usual_normal_for_s)
