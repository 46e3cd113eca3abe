"""The settings that every sound application has."""

from pydantic import Field

from edge_app.apps.sound.application import MAX_RATE_HZ
from firmware.manifest import Record
from training.schedule import Schedule
from training.sound.augment import Augmentation


class BandSettings(Record):
    """The band that a model hears. None means that the data decides."""

    rate_hz: int | None = Field(
        None,
        ge=1000,
        le=MAX_RATE_HZ,
        description="The model's sample rate. By default, the rate that most of the sound has.",
    )
    top_hz: float | None = Field(None, ge=200, description="The highest frequency that the model hears.")


class SoundSettings(Schedule, Augmentation):
    """How a network for sound is trained, whatever its application."""

    no_machine_share: float = Field(0.2, gt=0, le=0.5)
    talk_share: float = Field(0.08, ge=0, le=1)
    regrown_share: float = Field(0.08, ge=0, le=1)
    elsewhere_share: float = Field(0.2, ge=0, le=1)
    onsets: int = Field(
        150, ge=5, le=10_000, description="The faults in the validation streams that `quantize` fits the alarm rule on."
    )
