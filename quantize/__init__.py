"""From a trained run to an int8 bundle that has passed the release gate."""
