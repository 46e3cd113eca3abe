"""Models and keys for many devices at once, through the broker."""
