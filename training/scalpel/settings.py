"""The keys of `train scalpel --set`. A field that is only given another default keeps its description."""

from typing import Literal

from pydantic import Field

from training.sound.settings import BandSettings, SoundSettings


class FrontEndChoices(BandSettings):
    """The settings that shape the scalpel's front end, which `--init` cannot change."""

    features: Literal["spectrum", "raw"] = Field(
        default="spectrum", description="What the network gets of each frame: its spectrum or its samples."
    )
    frame_ms: float = Field(
        20.0, ge=5, le=100, description="A frame's length. It is rounded to a power of two in samples."
    )
    steps: int = Field(10, ge=1, le=32, description="The frames in a window.")
    hops_per_frame: int = Field(4, ge=1, le=16, description="The decisions that are made in the length of one frame.")


class Settings(SoundSettings, FrontEndChoices):
    """All of the scalpel's settings."""

    epochs: int = Field(24, ge=1)
    loudest_db: float = Field(12.0, ge=-40, le=20)
    min_evidence_ms: float = Field(
        14.0, ge=1, le=100, description="The least sound of the new state in a spliced window."
    )
    # Network
    cell: Literal["gru", "lstm", "rnn"] = Field(default="gru", description="The kind of recurrent layer.")
    bidirectional: bool = Field(
        default=True, description="Whether the recurrent layers read a window in both directions."
    )
    layers: int = Field(3, ge=1, le=6, description="The number of recurrent layers.")
    units: int = Field(64, ge=4, le=512, description="The units of each recurrent layer, in each direction.")
    heads: int = Field(4, ge=0, le=16, description="The attention heads; 0 removes the attention.")
    step_alpha: float = Field(
        0.8, gt=0, le=1, description="The newest step's weight in the EWMA over a window's steps; 1 removes the EWMA."
    )
    entropy_weight: float = Field(0.08, ge=0, description="The weight of the attention's entropy in the loss.")
    dropout: float = Field(0.1, ge=0, lt=1, description="The dropout before the last layer.")
