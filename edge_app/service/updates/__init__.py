"""A new model's way onto a running device, and back off it."""
