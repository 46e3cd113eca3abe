"""An LSTM that converts to int8 without leaving float tensors."""

from typing import Any

import keras

FIRST_CELL_STATE = 0.1


@keras.saving.register_keras_serializable("edgewarden")
class Lstm(keras.layers.LSTM):
    """Keras's LSTM with a first cell state that is not zero.

    From zero, the converter folds the first forget gate away, and the split that fed it stays in float.
    """

    def get_initial_state(self, batch_size: Any) -> list[Any]:
        output, cell = super().get_initial_state(batch_size)
        return [output, cell + FIRST_CELL_STATE]
