"""Scripts that measure the figures in docs/project/results.md."""
