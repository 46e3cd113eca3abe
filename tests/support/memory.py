"""How much memory processes hold, as Linux counts it."""

import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_MAPPING = re.compile(r"^\S+ \S+ (\S+) \S+ (\d+).*\n(?:.+\n)*?Rss: +(\d+) kB\n(?:.+\n)*?Anonymous: +(\d+) kB", re.M)
# Linux starts a child's peak at its parent's, so the parent has to be small.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rollup_mb(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) * 1024 / 1e6


def together_mb(pids: Iterable[int]) -> float:
    """Resident, with what they share counted once. A library counts in full, whoever else has it loaded."""
    anonymous_mb = 0.0
    files_kb = Counter[tuple[str, str]]()
    for pid in pids:
        anonymous_mb += rollup_mb(pid, "Pss_Anon")
        mappings = _MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text())
        files_kb |= Counter({(inode, offset): int(rss) - int(anonymous) for offset, inode, rss, anonymous in mappings})
    return anonymous_mb + files_kb.total() * 1024 / 1e6


def peak_of(*arguments: object) -> dict[str, int]:
    """Run an `edgewarden` command."""
    started_s = time.monotonic()
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "edgewarden", *map(str, arguments)]
    peak_kb = int(subprocess.check_output(command))
    return {"peak_mb": round(peak_kb * 1024 / 1e6), "seconds": round(time.monotonic() - started_s)}
