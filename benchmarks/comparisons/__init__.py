"""The papers' comparisons: each application's network beside its variants, on one set and one schedule."""

from collections.abc import Iterator

Figures = dict[str, float]
Results = Iterator[tuple[str, Figures]]  # by the variant's name
