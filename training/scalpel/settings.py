"""Everything that `--set` reaches. docs/models/scalpel-network.md explains each."""

from typing import Literal

from pydantic import Field

from training.sound.settings import BandSettings, SoundSettings


class FrontEndChoices(BandSettings):
    features: Literal["spectrum", "raw"] = "spectrum"
    frame_ms: float = Field(20.0, ge=5, le=100)
    steps: int = Field(10, ge=1, le=32)
    hops_per_frame: int = Field(4, ge=1, le=16)


class Settings(SoundSettings, FrontEndChoices):
    epochs: int = Field(24, ge=1)
    loudest_db: float = Field(12.0, ge=-40, le=20)
    min_evidence_ms: float = Field(14.0, ge=1, le=100)
    # Network
    cell: Literal["gru", "lstm", "rnn"] = "gru"
    bidirectional: bool = True
    layers: int = Field(3, ge=1, le=6)
    units: int = Field(64, ge=4, le=512)
    heads: int = Field(4, ge=0, le=16)
    step_alpha: float = Field(0.8, gt=0, le=1)
    entropy_weight: float = Field(0.08, ge=0)
    dropout: float = Field(0.1, ge=0, lt=1)
