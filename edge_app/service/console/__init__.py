"""The page that a device serves, and its /metrics."""
