"""Poses that carry the probe along each row of rivets: at one speed, upright on the surface and at one lift-off."""

import io
import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from pydantic import Field, PositiveFloat
from scipy.spatial.transform import Rotation

from edge_app.apps.rivets.site import MAX_RIVETS_PER_ROW, MAX_ROWS_PER_PLATE
from firmware.manifest import Record
from hw.errors import InputError
from training.rivets.surface import Floats, MeasuredPlate, Surface

COLUMNS = ("row", "time_s", "x_mm", "y_mm", "z_mm", "nx", "ny", "nz", "qw", "qx", "qy", "qz", "scanning", "rivet")
MAX_POSES = 1_000_000
_DELTA_MM = 1e-3
_LEAST_UPRIGHTNESS = 0.26  # the cosine of 75 degrees, beyond which a height over x and y describes a plate badly
_ARC_SAMPLES = 4001


class Plan(Record):
    """The layout of a plate's rivets, and how the probe is to move over them."""

    rows: int = Field(ge=1, le=MAX_ROWS_PER_PLATE)
    rivets_per_row: int = Field(ge=1, le=MAX_RIVETS_PER_ROW)
    pitch_mm: float = Field(gt=0, le=10_000)  # along the surface, as is the next
    row_pitch_mm: float = Field(gt=0, le=10_000)
    speed_mm_s: PositiveFloat
    lift_off_mm: float = Field(ge=0, le=100)
    step_mm: float = Field(ge=0.01)
    clearance_mm: PositiveFloat
    centre_mm: tuple[float, float] | None = None


@dataclass(frozen=True)
class ScanPath:
    """The probe's poses and the rivets' positions, which can be written as a table or a picture."""

    poses: Floats  # a line for each, as COLUMNS has it
    rivets_mm: Floats

    def as_csv(self) -> bytes:
        text = io.BytesIO()
        formats = ["%d", *["%.4f"] * 4, *["%.6f"] * 7, "%d", "%d"]
        np.savetxt(text, self.poses.round(6) + 0.0, formats, ",", header=",".join(COLUMNS), comments="")
        return text.getvalue()

    def as_png(self) -> bytes:
        figure = Figure(figsize=(9, 7), layout="constrained")
        top, side = figure.subplots(2)
        row = self.poses[:, 0]
        tips = self.poses[:, 2:5]
        normals = self.poses[:, 5:8]
        scanning = self.poses[:, 12] > 0
        for axes, axis, title in ((top, 1, "From above"), (side, 2, "From the side")):
            axes.plot(tips[:, 0], tips[:, axis], ":", color="grey", label="travel")
            axes.plot(*np.where(scanning[:, None], tips, np.nan)[:, [0, axis]].T, "C0", label="scan")
            axes.plot(self.rivets_mm[:, 0], self.rivets_mm[:, axis], "ko", fillstyle="none", label="rivet")
            axes.set(title=title, xlabel="x (mm)", ylabel=f"{'xyz'[axis]} (mm)")
            axes.set_aspect("equal", "datalim")
        shown = np.flatnonzero(scanning & (row == 1))
        shown = shown[:: max(1, len(shown) // 20)]
        side.quiver(
            *tips[shown][:, [0, 2]].T, *normals[shown][:, [0, 2]].T, color="C1", width=0.002, label="probe axis"
        )
        figure.legend(*side.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110)
        return image.getvalue()


def plan_path(plan: Plan, surface: Surface) -> ScanPath:
    """Rows run along x, all the same way, with half a pitch of bare plate at each end."""
    measured = surface if isinstance(surface, MeasuredPlate) else None
    if plan.centre_mm:
        centre_mm = np.array(plan.centre_mm)
    elif measured:
        centre_mm = (measured.low_mm + measured.high_mm) / 2
    else:
        centre_mm = np.zeros(2)
    steps_per_pitch = 2 * math.ceil(plan.pitch_mm / plan.step_mm / 2)  # even, so that a pose lies over each rivet
    if steps_per_pitch * plan.rivets_per_row * plan.rows > MAX_POSES:
        raise InputError(f"the path would have over {MAX_POSES:,} poses; give a longer --step-mm")
    steps = np.arange(steps_per_pitch * plan.rivets_per_row + 1)
    along_mm = (steps / steps_per_pitch - plan.rivets_per_row / 2) * plan.pitch_mm
    rivet = np.where(steps % steps_per_pitch == steps_per_pitch // 2, steps // steps_per_pitch + 1, 0)
    across_mm = (np.arange(plan.rows) - (plan.rows - 1) / 2) * plan.row_pitch_mm
    rows = [_walk(surface, middle[:2], 0, along_mm) for middle in _walk(surface, centre_mm, 1, across_mm)]
    rivets_mm = np.concatenate([points[rivet > 0] for points in rows])
    if measured:
        _check_measured(measured, rivets_mm, plan)
    frames = [_frames(surface, points) for points in rows]
    tips = [points + plan.lift_off_mm * frame[..., 2] for points, frame in zip(rows, frames, strict=True)]
    travel_z_mm = max(tip[:, 2].max() for tip in tips) + plan.clearance_mm
    poses = []
    time_s = 0.0
    last_tip = None
    ends = [0, *steps, -1]  # with a pose above each end, from which the probe comes down and to which it lifts
    for number, (tip, frame) in enumerate(zip(tips, frames, strict=True), 1):
        path = tip[ends]
        path[[0, -1], 2] = travel_z_mm
        moves_mm = np.linalg.norm(np.diff(path, axis=0, prepend=path[:1] if last_tip is None else last_tip), axis=1)
        moves_mm[2:-1] = np.diff(along_mm)  # the speed is that over the surface
        times_s = time_s + np.cumsum(moves_mm) / plan.speed_mm_s
        quaternions = Rotation.from_matrix(frame[ends]).as_quat()[:, [3, 0, 1, 2]]
        flags = np.pad(np.column_stack((np.ones_like(rivet), rivet)), ((1, 1), (0, 0)))
        poses.append(
            np.column_stack((np.full(len(path), number), times_s, path, frame[ends, :, 2], quaternions, flags))
        )
        time_s = times_s[-1]
        last_tip = path[-1:]
    return ScanPath(np.concatenate(poses), rivets_mm)


def _walk(surface: Surface, start_mm: Floats, axis: int, distances_mm: Floats) -> Floats:
    """The points at these distances over the surface, from `start_mm` along x (0) or y (1)."""

    def points_at(offsets_mm: Floats) -> Floats:
        x_mm, y_mm = (start_mm + np.outer(offsets_mm, np.eye(2)[axis])).T
        return np.column_stack((x_mm, y_mm, surface.height_mm(x_mm, y_mm)))

    # No arc is shorter than its projection, so this reaches far enough.
    offsets_mm = np.linspace(-1, 1, _ARC_SAMPLES) * (np.abs(distances_mm).max() + 1)
    steps_mm = np.linalg.norm(np.diff(points_at(offsets_mm), axis=0), axis=1)
    arcs_mm = np.concatenate(([0], np.cumsum(np.nan_to_num(steps_mm, nan=1e-9))))
    points = points_at(np.interp(distances_mm, arcs_mm - arcs_mm[_ARC_SAMPLES // 2], offsets_mm))
    if not (_frames(surface, points)[:, 2, 2] >= _LEAST_UPRIGHTNESS).all():
        raise InputError(
            "the rivets reach where the plate is steeper than 75 degrees; check the radius and the pitches"
        )
    return points


def _frames(surface: Surface, points_mm: Floats) -> Floats:
    """Matrices whose columns are the direction of travel, the one to its left, and the normal."""
    x_mm, y_mm, _ = points_mm.T
    slope_x, slope_y = (
        (surface.height_mm(x_mm + dx, y_mm + dy) - surface.height_mm(x_mm - dx, y_mm - dy)) / (2 * _DELTA_MM)
        for dx, dy in _DELTA_MM * np.eye(2)
    )
    ones = np.ones_like(x_mm)
    ahead = np.column_stack((ones, 0 * ones, slope_x))
    normal = np.column_stack((-slope_x, -slope_y, ones))
    frames = np.stack((ahead, np.cross(normal, ahead), normal), axis=-1)
    return frames / np.linalg.norm(frames, axis=1, keepdims=True)


def _check_measured(plate: MeasuredPlate, rivets_mm: Floats, plan: Plan) -> None:
    margin_mm = 0.1 * np.array([plan.pitch_mm, plan.row_pitch_mm])
    if ((rivets_mm[:, :2] < plate.low_mm - margin_mm) | (rivets_mm[:, :2] > plate.high_mm + margin_mm)).any():
        raise InputError("some rivets lie outside the measured points; measure further out, or check --centre-mm")
    if plate.error_mm > max(plan.lift_off_mm / 2, 0.05):
        raise InputError(
            f"the points fix the surface only to {plate.error_mm:.2f} mm, so the probe could strike it; "
            "measure more points, check them for a slip, or raise --lift-off-mm"
        )
