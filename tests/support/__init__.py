"""Rigs, stand-ins and helpers that tests and benchmarks share."""
