"""Checks where a command is to write, before work that may take long."""

import os
from pathlib import Path

from edge_app.core.baseline.record import SUFFIX, starts_like_baseline
from hw.errors import InputError


def check_report_path(path: Path) -> None:
    """The suffix keeps a slip from replacing a recording or a model."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: give --report a file name that ends in .html")
    _check_folder(path)


def check_baseline_path(path: Path) -> None:
    """It may replace a baseline, and nothing else."""
    if path.suffix.lower() != SUFFIX or path.is_dir():
        raise InputError(f"{path}: give the baseline a file name that ends in {SUFFIX}")
    if path.exists() and path.stat().st_size and not starts_like_baseline(path):
        raise InputError(f"{path}: already exists, and is no baseline; remove it or choose another name")
    _check_folder(path)


def _check_folder(path: Path) -> None:
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path}: cannot be written; choose another folder")
