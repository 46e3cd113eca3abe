"""How much memory processes hold, as Linux counts it."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_MAPPING = re.compile(r"^\S+ \S+ (\S+) \S+ (\d+).*\n(?:.+\n)*?Rss: +(\d+) kB\n(?:.+\n)*?Anonymous: +(\d+) kB", re.M)


def rollup_mb(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) * 1024 / 1e6


def together_mb(pids: Iterable[int]) -> float:
    """Resident, with what they share counted once. A library counts in full, whoever else has it loaded."""
    anonymous_mb, files_kb = 0.0, Counter[tuple[str, str]]()
    for pid in pids:
        anonymous_mb += rollup_mb(pid, "Pss_Anon")
        mappings = _MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text())
        files_kb |= Counter({(inode, offset): int(rss) - int(anonymous) for offset, inode, rss, anonymous in mappings})
    return anonymous_mb + files_kb.total() * 1024 / 1e6


def peak_of(*arguments: object) -> dict[str, int]:
    """Run an `edgewarden` command."""
    started_s = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", "edgewarden", *map(str, arguments)], stdout=subprocess.DEVNULL) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise RuntimeError(f"`edgewarden {arguments[0]}` failed")
    return {"peak_mb": round(usage.ru_maxrss * 1024 / 1e6), "seconds": round(time.monotonic() - started_s)}
