"""Everything that `--set` reaches. docs/models/conveyor-network.md explains each."""

from typing import Literal

from pydantic import Field, field_validator

from edge_app.apps.vision.detector import MAX_INPUT_PX
from training.images.augment import Augmentation
from training.schedule import Schedule


class Settings(Schedule, Augmentation):
    epochs: int = Field(20, ge=1)
    batch_size: int = Field(8, ge=1, le=4096)
    patience: int = Field(10, ge=1)
    learning_rate: float = Field(4e-3, gt=0, le=1)
    # None means that the data decides.
    input_px: int | None = Field(None, ge=64, le=MAX_INPUT_PX)
    stride: int | None = None
    refit: bool | None = None
    enhance: bool = True
    # Network
    backbone: Literal["mobilenetv4", "csp"] = "mobilenetv4"
    width: int = Field(64, ge=16, le=256, multiple_of=16)
    simam: bool = True

    @field_validator("stride")
    @classmethod
    def _is_a_scale(cls, stride: int | None) -> int | None:
        if stride not in (None, 8, 16, 32):
            raise ValueError("must be 8, 16 or 32")
        return stride
