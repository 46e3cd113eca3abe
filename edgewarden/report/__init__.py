"""The HTML page that `replay --report` writes. It needs nothing from the `train` extra."""
