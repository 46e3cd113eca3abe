"""Reaches devices through the broker, for a crew's commands."""
