"""Reads and checks device.toml."""
