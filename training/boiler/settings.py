"""The keys of `train boiler --set`. A field that is only given another default keeps its description."""

from typing import Literal

from pydantic import Field

from training.sound.settings import BandSettings, SoundSettings

LEAST_FRAMES = 40  # what the networks' pools leave one step of


class FrontEndChoices(BandSettings):
    """The settings that shape the boiler's front end, which `--init` cannot change."""

    frames: int | None = Field(
        None,
        ge=LEAST_FRAMES,
        le=400,
        description="The frames in a window: two seconds' worth, unless the recordings are shorter.",
    )
    hop_frames: int = Field(20, ge=1, le=40, description="The frames between two decisions.")
    coefficients: int = Field(32, ge=8, le=128, description="The coefficients of each cepstrum, and as many filters.")
    lpc_order: int = Field(16, ge=2, le=64, description="The poles of the linear prediction.")


class Settings(SoundSettings, FrontEndChoices):
    """All of the boiler's settings."""

    epochs: int = Field(8, ge=1)
    epoch_size: int = Field(4096, ge=1)
    batch_size: int = Field(32, ge=1, le=4096)
    learning_rate: float = Field(3e-3, gt=0, le=1)
    min_snr_db: float = Field(-3.0, ge=-20, le=30)
    sudden_share: float = Field(0.15, ge=0, le=1)
    colour_db: float = Field(3.0, ge=0, le=12)
    gain_db: float = Field(10.0, ge=0, le=40)
    no_machine_share: float = Field(0.12, gt=0, le=0.5)
    clearance_db: float = Field(2.0, ge=0, le=10)
    talk_share: float = Field(0.05, ge=0, le=1)
    regrown_share: float = Field(0.3, ge=0, le=1)
    elsewhere_colour_db: float = Field(0.0, ge=0, le=12)  # `colour_db` gives every window another sensor
    # Network
    fusion: Literal["add", "concatenate", "mean", "max"] = Field(
        default="add",
        description="How the branches are joined: features by `add` or `concatenate`, or decisions by `mean` or `max`.",
    )
    shrinkage_units: int = Field(1, ge=0, le=4, description="The residual shrinkage units in each 2-D branch.")
    kernels: int = Field(16, ge=4, le=256, description="The kernels of each convolution.")
    units: int = Field(24, ge=4, le=256, description="The units of the LSTM, in each direction.")
    merged_frames: int = Field(
        10, ge=1, le=LEAST_FRAMES, description="The frames that are averaged into one before the 2-D branches."
    )
    bypass: int = Field(12, ge=0, le=128, description="The coefficients that go round the 2-D branches.")
    dropout: float = Field(0.2, ge=0, lt=1, description="The dropout after the attention.")
    # Alarm
    confirm_s: float = Field(2.0, ge=0.2, le=30, description="How long a leak must be heard before it alarms.")
    onsets: int = Field(60, ge=5, le=10_000)
