"""The environment for a Python process that is started in another folder."""

import os
from pathlib import Path


def child_environment() -> dict[str, str]:
    """With an absolute PYTHONPATH, so that the child finds the same applications."""
    folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {**os.environ, "PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in folders)}
