"""The settings of the training loop, apart from it so that reading them needs no TensorFlow."""

from typing import TypeVar

from pydantic import Field

from firmware.manifest import Record

SettingsT = TypeVar("SettingsT", bound="Schedule")


class Schedule(Record):
    """The `--set` keys of the training loop, which every application has."""

    seed: int = Field(0, ge=0, lt=2**32, description="Decides the split, the augmentation and the starting weights.")
    epochs: int = Field(16, ge=1, description="The most epochs to train for.")
    epoch_size: int = Field(8192, ge=1, description="The examples drawn for each epoch.")
    batch_size: int = Field(128, ge=1, le=4096, description="The examples in each step of the optimizer.")
    patience: int = Field(6, ge=1, description="Epochs without a better validation score before training stops early.")
    learning_rate: float = Field(2e-3, gt=0, le=1, description="The peak learning rate of AdamW's cosine schedule.")
    weight_decay: float = Field(0.05, ge=0, description="AdamW's weight decay.")

    def unless_set(self: SettingsT, **values: object) -> SettingsT:
        """A copy with these values, except for the keys that the user has set."""
        return self.model_copy(update={key: values[key] for key in values.keys() - self.model_fields_set})
