"""Which applications the pages cover."""

from importlib.metadata import distribution

from edge_app.core.applications import ENTRY_POINT_GROUP


def built_in_applications() -> list[str]:
    """Not those of other packages, so that the pages do not depend on what else is installed."""
    return sorted(distribution("edgewarden").entry_points.select(group=ENTRY_POINT_GROUP).names)
