"""Jetson.GPIO has RPi.GPIO's interface, so it has the same stand-in."""

from RPi.GPIO import BCM, IN, OUT, input, output, setmode, setup, setwarnings  # noqa: F401
