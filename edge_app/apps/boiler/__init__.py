"""Boiler tubes: leaks, from the sound on the casing."""
