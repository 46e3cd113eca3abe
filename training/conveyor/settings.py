"""The keys of `train conveyor --set`. A field that is only given another default keeps its description."""

from typing import Literal

from pydantic import Field, field_validator

from edge_app.apps.vision.detector import MAX_INPUT_PX
from training.images.augment import Augmentation
from training.schedule import Schedule


class Settings(Schedule, Augmentation):
    """All of the conveyor's settings. None means that the data decides."""

    epochs: int = Field(20, ge=1)
    batch_size: int = Field(8, ge=1, le=4096)
    patience: int = Field(10, ge=1)
    learning_rate: float = Field(4e-3, gt=0, le=1)
    epoch_size: int = Field(
        8192,
        ge=1,
        description="The examples drawn for each epoch: twice the number of images, from 560 to 2,400.",
        json_schema_extra={"is_default_from_data": True},
    )
    input_px: int | None = Field(None, ge=64, le=MAX_INPUT_PX, description="The longer side of the network's input.")
    stride: int | None = Field(default=None, description="The side of an output cell in input pixels: 8, 16 or 32.")
    refit: bool | None = Field(
        default=None, description="Whether to train on with the validation images too, once the figures are measured."
    )
    enhance: bool = Field(default=True, description="Whether brightness and contrast are enhanced before the network.")
    # Network
    backbone: Literal["mobilenetv4", "csp"] = Field(
        default="mobilenetv4",
        description="`mobilenetv4` starts from downloaded ImageNet weights, and `csp` from random ones.",
    )
    width: int = Field(
        64, ge=16, le=256, multiple_of=16, description="The channels of the CSP blocks at stride 8; a multiple of 16."
    )
    simam: bool = Field(default=True, description="Whether the CSP blocks have SimAM attention.")

    @field_validator("stride")
    @classmethod
    def _is_a_scale(cls, stride: int | None) -> int | None:
        if stride not in (None, 8, 16, 32):
            raise ValueError("must be 8, 16 or 32")
        return stride
