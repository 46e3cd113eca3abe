"""Whole devices through faults, updates and long runs."""
