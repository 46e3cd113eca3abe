"""Drivers behind small protocols: sound cards, sound files and GPIO."""
