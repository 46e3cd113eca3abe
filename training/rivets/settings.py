"""What `--set` reaches for rivets."""

from typing import Literal

from pydantic import Field, model_validator

from edge_app.apps.rivets.gates import Gating
from training.schedule import Schedule


class Settings(Schedule, Gating):
    epochs: int = Field(30, ge=1)
    patience: int = Field(30, ge=1)
    learning_rate: float = Field(0.01, gt=0, le=1)
    weight_decay: float = Field(0.5, ge=0)
    # The deep belief network
    gcdbn: bool = True
    filters_1: int = Field(8, ge=1, le=128)
    filters_2: int = Field(10, ge=1, le=128)
    rbm_epochs: int = Field(20, ge=1)
    rbm_learning_rate: float = Field(0.05, gt=0, le=1)
    fine_tune: bool = False  # let the labels change its filters too
    pso: bool = True
    particles: int = Field(15, ge=2, le=1000)
    pso_rounds: int = Field(120, ge=1)
    # What reads the fused features
    lstm: Literal["both", "forward", "none"] = "both"
    units: int = Field(70, ge=1, le=512)
    dropout: float = Field(0.2, ge=0, lt=1)
    mirror: bool = True  # a row may be scanned from either end

    @model_validator(mode="after")
    def _has_a_half(self) -> "Settings":
        if not self.gcdbn and self.lstm == "none":
            raise ValueError("gcdbn=false and lstm=none leave no network; keep one of the two")
        return self

    @property
    def gating(self) -> Gating:
        return Gating(**self.model_dump(include=set(Gating.model_fields)))
