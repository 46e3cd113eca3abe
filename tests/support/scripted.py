"""A real monitor, judge and input checks behind a sensor and a model that say what they are told to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple
from unittest.mock import patch

import numpy as np

from edge_app.apps.sound.input_stats import BANDS
from edge_app.apps.sound.presence import SoundPresence
from edge_app.core import applications, pipeline
from edge_app.core.commands import OwnCommand
from edge_app.core.events import Event
from edge_app.core.input_check import InputStats
from edge_app.core.interfaces import Application, FrontEnd, Window
from edge_app.core.label_judge import LabelJudge
from edge_app.core.plugin import Plugin
from firmware.bundle import MODEL, Bundle
from firmware.manifest import NO_MACHINE, Q15_ONE, AlarmRule, Gaussian, InputProfile, Manifest
from hw.errors import InputError

HOP_S = 0.1
CONFIRM_S = 0.2
SOOT_LIMIT_S = 6.0
LABELS = ["work", "leak", "knock", "soot", "idle", NO_MACHINE]


def peak(band, level_db):
    return level_db - 2.0 * np.abs(np.arange(BANDS) - band)


def together(*spectra):
    return 10 * np.log10(sum(10 ** (each / 10) for each in spectra))


SPECTRA = {"work": peak(10, -30), "leak": peak(20, -30), "knock": peak(15, -28), "soot": peak(8, -15)}
SPECTRA["idle"] = peak(3, -50)
_ROOM = peak(0, -60)
_TALK = peak(5, -5)
_STRANGE = -peak(12, 55)
_UNDER_TALK = together(_TALK, _STRANGE, *SPECTRA.values())


@dataclass(frozen=True)
class Sound:
    """What the model and the input check are to make of one hop."""

    label: str | None  # the model's; None if the front end has nothing to judge
    bands_db: np.ndarray | None = None
    flaw: str = ""


SOUNDS = {
    **{label: Sound(label, spectrum) for label, spectrum in SPECTRA.items()},
    "clipped leak": Sound("leak", SPECTRA["leak"], "clipping"),
    "strange knock": Sound("knock", _STRANGE),
    "clipped work": Sound("work", SPECTRA["work"], "clipping"),
    "strange work": Sound("work", peak(23, -30)),
    "talk over the machine": Sound(NO_MACHINE, _UNDER_TALK),
    "talk taken for work": Sound("work", _UNDER_TALK),
    "noise taken for idle": Sound(
        "idle", together(_STRANGE, SPECTRA["work"], SPECTRA["leak"], SPECTRA["knock"], peak(3, -30))
    ),
    "rest": Sound(NO_MACHINE, _ROOM),
    "hum": Sound("work", SPECTRA["work"], "hum"),
    "looped": Sound("work", SPECTRA["work"], "looped"),
    "hiss": Sound(NO_MACHINE, np.full(BANDS, -70.0), "hiss"),
    "silence": Sound(None, flaw="silence"),
}


@dataclass(frozen=True)
class ScriptedBlock:
    """One hop of input."""

    sound: Sound
    end_s: float
    after_gap: bool = False


class ScriptedEvidence(NamedTuple):
    """Tells which input it was cut from."""

    alarm_at_s: float
    until_s: float

    def files(self, with_sound):
        return {".json": b"{}", ".wav": b"sound"} if with_sound else {".json": b"{}"}


class Play(OwnCommand):
    """The scripted application's own command: one hop of a sound."""

    refusal = "none of these monitors plays sounds"

    command: Literal["play"] = "play"
    sound: str

    def check(self, judges):
        if self.sound not in SOUNDS:
            raise InputError(f"there is no sound '{self.sound}'")

    def as_block(self, at_s):
        return ScriptedBlock(SOUNDS.get(self.sound), at_s + HOP_S)


def _statistics(bands_db):
    return np.append(bands_db - bands_db.mean(), bands_db.mean()).astype(np.float32)


class _FrontEnd(FrontEnd):
    level_db = 0.0
    _end_s = 0.0

    def evidence(self, at_s):
        return ScriptedEvidence(at_s, self._end_s)

    def push(self, block):
        self._end_s = block.end_s
        if block.sound.label is None:
            return [Window(block.end_s, None, block.sound.flaw)]
        scores_q15 = (Q15_ONE - 1) * (np.array(LABELS) == block.sound.label).astype(np.int32)
        return [Window(block.end_s, scores_q15, scene=block.sound)]

    def input_stats(self, window):
        return InputStats(_statistics(window.scene.bands_db), window.scene.flaw)


class _ItemJudge(LabelJudge):
    """Each stretch of a fault is a thing of its own, as a lump is."""

    counts_items = True

    def update(self, scores_q15, window):
        before = self.found
        super().update(scores_q15, window)
        if before and not self.found:
            return [Event("clear", window.at_s, "It has passed.", before[0])]
        return [] if self.found == before else self.alarms(window.at_s)


class Scripted(Application):
    """An application whose features are the scores themselves."""

    hop_s = HOP_S
    starts_within_s = 1.0
    suppress_limit_s = 8.0

    def __init__(self, settings):
        self.is_always_at_work = settings["is_always_at_work"]
        self._judge_type = _ItemJudge if settings["counts_items"] else LabelJudge

    def front_end(self, site):
        return _FrontEnd()

    def judge(self, manifest, site):
        return self._judge_type(manifest, HOP_S, str)

    def presence(self, manifest, front_end):
        return SoundPresence(manifest, HOP_S, self.is_always_at_work)


class ScriptedPlugin(Plugin):
    """Registers it, with one command of its own."""

    commands = (Play,)

    def application_type(self):
        return Scripted

    def command_for_pin(self, key, is_high):
        return Play(sound="knock" if is_high else "work")


class _Echo:
    def __init__(self, *_):
        self.scores_q15 = lambda features: features


def scripted_pipeline(version="1", is_always_at_work=False, counts_items=False):
    def named(labels):
        """A boiler that was taught no idle label has a second kind of work in its place."""
        return ["low_load" if label == "idle" and is_always_at_work else label for label in labels]

    whitening = (np.eye(BANDS + 1) / 4).tolist()
    familiar = {
        label: InputProfile(own=Gaussian(centre=_statistics(spectrum).tolist(), whitening=whitening), limit=3)
        for label, spectrum in zip(named(SPECTRA), SPECTRA.values(), strict=True)
    }
    rule = AlarmRule(alpha_q15=24000, on_q15=20000, off_q15=10000, hold_ms=300, confirm_ms=round(1000 * CONFIRM_S))
    manifest = Manifest(
        model_version=version,
        application="scripted",
        data="simulated",
        labels=named(LABELS),
        normal=named(["work", "soot", "idle", NO_MACHINE]),
        normal_for_s={"soot": SOOT_LIMIT_S},
        front_end={"is_always_at_work": is_always_at_work, "counts_items": counts_items},
        hop_ms=1000 * HOP_S,
        alarm_rule=rule,
        familiar=familiar,
    )
    with (
        patch.dict(applications.plugins(), scripted=ScriptedPlugin()),
        patch.object(pipeline, "Int8Model", _Echo),
    ):
        return pipeline.Pipeline(Bundle.create("scripted", manifest, {MODEL: b""}))
