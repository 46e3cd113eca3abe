"""A bundle's first run on this board, in a throwaway process: a model may crash the runtime, hang or eat the memory."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_app.core.applications import application_of
from edge_app.core.interfaces import hops_ms
from edge_app.offline.autotune import best_threads, loop_share
from edge_app.offline.selftest import self_test
from edge_app.offline.timing import STEP_BUDGET_S, bench
from edge_app.system.child_environment import child_environment
from firmware.bundle import Bundle, unpack
from firmware.errors import FirmwareError
from hw.errors import InputError

TIMEOUT_S = 120.0
_STEPS = 30
_WARM_UP_STEPS = 5
_NAME = "bundle"


class DryRun(NamedTuple):
    """How fast a bundle ran on this board."""

    step_ms: float  # the median
    threads: int


def run_dry(bundle: Bundle, threads: int | None) -> DryRun:
    """Raises FirmwareError if the scores are wrong or a step is over the budget.

    Without `threads`, it has those that a device would choose.
    """
    dry_run = run_dry_at_any_speed(bundle, threads)
    if dry_run.step_ms > 1000 * STEP_BUDGET_S:
        raise FirmwareError(
            f"{bundle.name}: a step takes {dry_run.step_ms:.0f} ms on this board, and the budget is "
            f"{1000 * STEP_BUDGET_S:g}; train a smaller model, or give the monitor more `threads`"
        )
    return dry_run


def run_dry_at_any_speed(bundle: Bundle, threads: int | None) -> DryRun:
    """Every check that holds on any board, so the release gate runs it too."""
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, str(threads or 0)],
            input=bundle.pack(),
            capture_output=True,
            timeout=TIMEOUT_S,
            cwd=Path(__file__).parents[2],  # which Python searches for modules first
            env=child_environment(),
        )
    except subprocess.TimeoutExpired as error:
        raise FirmwareError(f"{bundle.name}: its self-test did not end in {TIMEOUT_S:g} s") from error
    if child.returncode < 0:
        raise FirmwareError(f"{bundle.name}: crashed in its self-test, with signal {-child.returncode}")
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix(f"{_NAME}: ")
        raise FirmwareError(f"{bundle.name}: {cause[:300]}")
    return DryRun(*json.loads(child.stdout))


def _run_here(threads: int) -> None:
    # The running monitor comes first, for time and for memory.
    os.nice(5)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        bundle = unpack(sys.stdin.buffer.read(), _NAME)
        self_test(bundle)
        for hop_ms in hops_ms(application_of(bundle))[1:]:  # a slow board times these as it starts
            loop_share(bundle, hop_ms, threads=1)
        figures = bench(bundle, threads or best_threads(bundle), _STEPS, _WARM_UP_STEPS)
        print(json.dumps([figures["step_ms"]["p50"], figures["threads"]]))
    except (FirmwareError, InputError) as error:
        sys.exit(" ".join(str(error).splitlines()))


if __name__ == "__main__":
    _run_here(int(sys.argv[1]))
