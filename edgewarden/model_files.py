"""Reads what recordings are judged by: a bundle, a baseline, or both."""

import logging
from pathlib import Path

from edge_app.core.applications import application_of, plugin_named
from edge_app.core.baseline.record import Baseline, is_baseline_file, read_baseline
from firmware.bundle import Bundle, read_bundle
from firmware.manifest import UNUSUAL
from hw.errors import InputError

log = logging.getLogger(__name__)


def read_model_and_baseline(path: Path, baseline_path: Path | None) -> tuple[Bundle | None, Baseline | None]:
    """`path` is a bundle, or a baseline that is to monitor by itself."""
    if is_baseline_file(path):
        if baseline_path:
            raise InputError(f"{path}: is a baseline already; give a model in its place, or leave the other out")
        return None, _read_baseline(path)
    bundle = read_bundle(path)
    if baseline_path is None:
        return bundle, None
    if not application_of(bundle).has_baseline:
        sensor = plugin_named(bundle.manifest.application).sensor
        raise InputError(f"{path}: is a model for a {sensor}, and a baseline is of sound; leave the baseline out")
    return bundle, _read_baseline(baseline_path)


def _read_baseline(path: Path) -> Baseline:
    baseline = read_baseline(path)
    if not baseline.is_confirmed:
        log.warning("%s is provisional. As on its device, it gives distances and raises no '%s'.", path, UNUSUAL)
    return baseline
