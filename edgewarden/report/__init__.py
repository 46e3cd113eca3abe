"""What `replay` tells at its end: a summary, and with `--report` a page. It needs nothing from the `train` extra."""
