"""Cutting sound: a BiGRU with attention and an EWMA over its steps."""
