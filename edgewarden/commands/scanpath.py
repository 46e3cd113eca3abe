"""The command that plans a robot's path over a plate of rivets."""

import math
from pathlib import Path
from typing import Annotated

import typer

from edge_app.config.loading import validate
from firmware.atomic import write_file
from hw.errors import InputError


def scanpath(
    out: Annotated[Path, typer.Option(metavar="PATH.csv", help="The poses. A plot goes beside it, as PATH.png.")],
    rows: Annotated[int, typer.Option(help="The rows of rivets on the plate.")] = 3,
    rivets_per_row: Annotated[int, typer.Option(help="The rivets in each row.")] = 5,
    pitch_mm: Annotated[float, typer.Option(help="The distance between the rivets of a row, over the surface.")] = 40.0,
    row_pitch_mm: Annotated[float, typer.Option(help="The distance between rows, over the surface.")] = 30.0,
    radius_mm: Annotated[
        float | None, typer.Option(help="The radius of the plate's bend along the rows; negative if it is hollow.")
    ] = None,
    across_radius_mm: Annotated[float | None, typer.Option(help="The radius of its bend across the rows.")] = None,
    surface: Annotated[
        Path | None, typer.Option(metavar="POINTS.csv", help="Measured x, y and z in mm, in place of the radii.")
    ] = None,
    centre_mm: Annotated[
        tuple[float, float] | None, typer.Option(metavar="X Y", help="The grid's middle, if not the plate's.")
    ] = None,
    speed_mm_s: Annotated[float, typer.Option(help="The probe's speed along a row.")] = 8.0,
    lift_off_mm: Annotated[float, typer.Option(help="The gap from the surface to the probe's face.")] = 0.5,
    step_mm: Annotated[float, typer.Option(help="The longest step from one pose to the next.")] = 1.0,
    clearance_mm: Annotated[float, typer.Option(help="The height above the highest pose, for the way back.")] = 10.0,
) -> None:
    """Plan a robot's path along the rows of rivets on a plate.

    The probe stays normal to the surface, at a constant lift-off.
    """
    options = dict(locals())
    from training.rivets.scanpath import Plan, plan_path
    from training.rivets.surface import BentPlate, MeasuredPlate

    plan = validate(Plan, {key: options[key] for key in Plan.model_fields}, "scanpath")
    radii_mm = [radius for radius in (radius_mm, across_radius_mm) if radius is not None]
    if surface and radii_mm:
        raise InputError("give either --surface or the radii")
    if not all(abs(radius) > lift_off_mm for radius in radii_mm):
        raise InputError("a radius must be larger than the lift-off; leave it out for a flat plate")
    if out.suffix.lower() != ".csv" or (surface and out.resolve() == surface.resolve()):
        raise InputError(f"{out}: give --out a file of its own that ends in .csv")
    plate = MeasuredPlate(surface) if surface else BentPlate(radius_mm or math.inf, across_radius_mm or math.inf)
    path = plan_path(plan, plate)
    write_file(out, path.as_csv())
    write_file(out.with_suffix(".png"), path.as_png())
    fit = f" The points fix the surface to {plate.error_mm:.3f} mm." if isinstance(plate, MeasuredPlate) else ""
    print(f"{len(path.poses)} poses over {path.poses[-1, 1]:.0f} s: {out} and {out.with_suffix('.png')}.{fit}")
