"""The settings of the training loop, apart from it so that reading them needs no TensorFlow."""

from typing import TypeVar

from pydantic import Field

from firmware.manifest import Record

SettingsT = TypeVar("SettingsT", bound="Schedule")


class Schedule(Record):
    seed: int = Field(0, ge=0, lt=2**32)
    epochs: int = Field(16, ge=1)
    epoch_size: int = Field(8192, ge=1)  # examples drawn per epoch
    batch_size: int = Field(128, ge=1, le=4096)
    patience: int = Field(6, ge=1)  # epochs without a better validation loss before stopping
    learning_rate: float = Field(2e-3, gt=0, le=1)
    weight_decay: float = Field(0.05, ge=0)

    def unless_set(self: SettingsT, **values: object) -> SettingsT:
        """With what the data suggests, except where the user has said otherwise."""
        return self.model_copy(update={key: values[key] for key in values.keys() - self.model_fields_set})
