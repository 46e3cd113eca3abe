"""Labelled images: reading, splitting, augmenting and scoring."""
