"""Input saved as training data."""
