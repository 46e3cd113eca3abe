"""Everything that `--set` reaches. docs/models/boiler-network.md explains each."""

from typing import Literal

from pydantic import Field

from training.sound.settings import BandSettings, SoundSettings

LEAST_FRAMES = 40  # what the networks' pools leave one step of


class FrontEndChoices(BandSettings):
    frames: int | None = Field(None, ge=LEAST_FRAMES, le=400)
    hop_frames: int = Field(20, ge=1, le=40)
    coefficients: int = Field(32, ge=8, le=128)
    lpc_order: int = Field(16, ge=2, le=64)


class Settings(SoundSettings, FrontEndChoices):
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
    fusion: Literal["add", "concatenate", "mean", "max"] = "add"
    shrinkage_units: int = Field(1, ge=0, le=4)
    kernels: int = Field(16, ge=4, le=256)
    units: int = Field(24, ge=4, le=256)
    merged_frames: int = Field(10, ge=1, le=LEAST_FRAMES)
    bypass: int = Field(12, ge=0, le=128)
    dropout: float = Field(0.2, ge=0, lt=1)
    # Alarm
    confirm_s: float = Field(2.0, ge=0.2, le=30)
    onsets: int = Field(60, ge=5, le=10_000)
