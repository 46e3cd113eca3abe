"""The keys of `train rivets --set`. A field that is only given another default keeps its description."""

from typing import Literal

from pydantic import Field, model_validator

from edge_app.apps.rivets.gates import Gating
from training.schedule import Schedule


class Settings(Schedule, Gating):
    """All of the rivets' settings."""

    epochs: int = Field(30, ge=1)
    patience: int = Field(30, ge=1)
    learning_rate: float = Field(0.01, gt=0, le=1)
    weight_decay: float = Field(0.5, ge=0)
    # The deep belief network
    gcdbn: bool = Field(
        default=True, description="Whether there is a convolutional deep belief network; false leaves the LSTM alone."
    )
    filters_1: int = Field(8, ge=1, le=128, description="The filters of the first restricted Boltzmann machine (RBM).")
    filters_2: int = Field(10, ge=1, le=128, description="The filters of the second RBM.")
    rbm_epochs: int = Field(20, ge=1, description="The epochs of unsupervised training for each RBM.")
    rbm_learning_rate: float = Field(0.05, gt=0, le=1, description="The learning rate of that training.")
    fine_tune: bool = Field(default=False, description="Whether training on the labels changes the RBMs' filters too.")
    pso: bool = Field(
        default=True,
        description="Whether a particle swarm finds the RBMs' first filters; false starts from random ones.",
    )
    particles: int = Field(15, ge=2, le=1000, description="The size of the swarm.")
    pso_rounds: int = Field(120, ge=1, description="The rounds that the swarm searches for.")
    # What reads the fused features
    lstm: Literal["both", "forward", "none"] = Field(
        default="both", description="The directions in which an LSTM reads the fused features; `none` removes it."
    )
    units: int = Field(70, ge=1, le=512, description="The units of the LSTM, in each direction.")
    dropout: float = Field(0.2, ge=0, lt=1, description="The dropout on the fused features.")
    mirror: bool = Field(
        default=True,
        description="Whether rivets are also learnt mirrored. Set it to false if a label depends on the scan's "
        "direction.",
    )

    @model_validator(mode="after")
    def _has_a_half(self) -> "Settings":
        if not self.gcdbn and self.lstm == "none":
            raise ValueError("gcdbn=false and lstm=none leave no network; keep one of the two")
        return self

    @property
    def gating(self) -> Gating:
        return Gating(**self.model_dump(include=set(Gating.model_fields)))
