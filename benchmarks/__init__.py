"""Scripts that measure the figures in docs/results.md."""
