"""The `edgewarden` command. It imports next to nothing before it can keep Ctrl-C silent."""

import io
import os
import signal
import sys
from types import FrameType

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    # Until the command starts there is nothing to tidy up, and a KeyboardInterrupt in an import prints a traceback.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _run_command(may_be_interrupted=handler is signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, handler)


def _run_command(may_be_interrupted: bool) -> None:
    import logging

    from edgewarden.commands.parser import app_for
    from edgewarden.problems import PROBLEMS, one_line

    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the locale cannot show must not stop a device
        sys.stdout.reconfigure(errors="backslashreplace")
    # Before NumPy loads. Its products here are small, and its own threads would spin on the cores that steps need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("edgewarden", "quantize", "training", "edge_app"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app = app_for(sys.argv[1:])
        if may_be_interrupted:
            signal.signal(signal.SIGINT, _interrupt)
        sys.exit(app(prog_name="edgewarden", standalone_mode=False))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except PROBLEMS as error:
        sys.exit(f"edgewarden: {one_line(error)}")


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Commands load their large libraries late, and those turn a KeyboardInterrupt into other errors, or swallow it."""
    while frame:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        frame = frame.f_back
    raise KeyboardInterrupt
