"""`edgewarden scanpath`, checked against a cylinder's own geometry."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from edgewarden.commands.scanpath import scanpath


def poses_of(tmp_path, **options):
    scanpath(tmp_path / "path.csv", **options)
    poses = np.genfromtxt(tmp_path / "path.csv", delimiter=",", names=True)
    return poses, poses[poses["scanning"] > 0]


def columns(poses, *names):
    return np.column_stack([poses[name] for name in names])


def measured(tmp_path, noise_mm=0.0, xs=range(-110, 111, 20), ys=(-40, 0, 40)):
    rng = np.random.default_rng(0)
    points = [(x, y, np.sqrt(400**2 - x**2) - 400 + rng.normal(0, noise_mm)) for x in xs for y in ys]
    lines = [f"{x + 500};{y};{z:.4f}".replace(".", ",") for x, y, z in points]
    (tmp_path / "points.csv").write_text("\n".join(["Plate 4", "X;Y;Z (mm)", *lines]))
    return tmp_path / "points.csv"


@pytest.mark.parametrize("radius_mm", [150, -300])
def test_on_a_cylinder_the_probe_keeps_lift_off_speed_and_uprightness(tmp_path, radius_mm):
    poses, scan = poses_of(tmp_path, radius_mm=radius_mm, lift_off_mm=0.8, speed_mm_s=5)
    from_axis = columns(scan, "x_mm", "y_mm", "z_mm") * [1, 0, 1] + [0, 0, radius_mm]
    np.testing.assert_allclose(from_axis / (radius_mm + 0.8), columns(scan, "nx", "ny", "nz"), atol=2e-6)
    turned = Rotation.from_quat(columns(scan, "qx", "qy", "qz", "qw")).apply([0, 0, 1])
    np.testing.assert_allclose(turned, columns(scan, "nx", "ny", "nz"), atol=1e-5)
    arcs_mm = radius_mm * np.arcsin(scan["nx"])
    first = scan["row"] == 1
    np.testing.assert_allclose(np.diff(arcs_mm[first]) / np.diff(scan["time_s"][first]), 5, rtol=2e-3)
    np.testing.assert_allclose(arcs_mm[scan["rivet"] > 0], [-80, -40, 0, 40, 80] * 3, atol=0.001)
    assert np.unique(scan["y_mm"]).tolist() == [-30, 0, 30]
    assert poses["z_mm"][poses["scanning"] == 0] == pytest.approx(scan["z_mm"].max() + 10, abs=1e-3)
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")


def test_noisy_points_give_nearly_the_true_path(tmp_path):
    _, exact = poses_of(tmp_path, radius_mm=400)
    _, fitted = poses_of(tmp_path, surface=measured(tmp_path, 0.02))
    tips = ("x_mm", "y_mm", "z_mm")
    np.testing.assert_allclose(columns(fitted, *tips) - [500, 0, 0], columns(exact, *tips), atol=0.05)
    np.testing.assert_allclose(fitted["nx"], exact["nx"], atol=0.005)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (None, ("--radius-mm", 60), "steeper than 75 degrees"),
        (None, ("--radius-mm", 0), "larger than the lift-off"),
        (None, ("--speed-mm-s", 0), "speed_mm_s"),
        (None, ("--pitch-mm", 9000, "--step-mm", 0.01), "over 1,000,000 poses"),
        ({"noise_mm": 1}, (), "could strike it"),
        ({"xs": range(-40, 41, 20)}, (), "outside the measured points"),
        ({"ys": (0,)}, (), "do not span a surface"),
        ({}, ("--radius-mm", 400), "either --surface or the radii"),
    ],
)
def test_a_path_that_could_harm_the_probe_is_refused(tmp_path, refusal, points, options, cause):
    surface = () if points is None else ("--surface", measured(tmp_path, **points))
    assert cause in refusal("scanpath", "--out", tmp_path / "path.csv", *options, *surface)
    assert not (tmp_path / "path.csv").exists()
