"""Writes the reference pages that come from the code. Run it with `make docs`."""
