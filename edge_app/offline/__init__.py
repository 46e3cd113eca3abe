"""A monitor without a live sensor: replay, self-test, step timing and autotune."""
