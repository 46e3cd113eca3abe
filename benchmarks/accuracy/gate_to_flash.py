"""Whether each model that passes the release gate also passes `flash` and `bench`. The trainings are short.

python -m benchmarks.accuracy.gate_to_flash APP... [--seeds 5]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

_BRIEFLY = {
    "scalpel": ("epochs=2", "onsets=20"),
    "boiler": ("epochs=2", "epoch_size=1536", "onsets=10"),
    "conveyor": ("backbone=csp", "width=32", "input_px=160", "epochs=4", "epoch_size=1200", "refit=false"),
    "rivets": ("epochs=3", "epoch_size=2048", "rbm_epochs=2", "pso_rounds=3"),
}
_CONFIG = """device = "bench"
state_dir = "state"
trusted_keys = ["site.pub"]
monitor = [{name = "only", source = "file:input"}]
"""


def first_refusal(application: str, seed: int) -> tuple[str, str] | None:
    """The command that failed, and its last line."""
    settings = " ".join(f"--set {setting}" for setting in (*_BRIEFLY[application], f"seed={seed}"))
    commands = (
        "keygen --out site",
        f"simulate {application} --out data --seed {seed}",
        f"train {application} data --out run {settings}",
        "quantize run --out model.ewb --key site.key",
        "flash model.ewb --config device.toml",
        "bench model.ewb --steps 200",
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "device.toml").write_text(_CONFIG)
        for words in map(str.split, commands):
            command = [sys.executable, "-m", "edgewarden", *words]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                return words[0], done.stderr.strip().rpartition("\n")[2]
    return None


def main(applications: list[str], seeds: Annotated[int, typer.Option(min=1)] = 5) -> None:
    if unknown := set(applications) - set(_BRIEFLY):
        raise typer.BadParameter(f"{min(unknown)} is none of {', '.join(_BRIEFLY)}")
    has_failed = False
    for application in applications:
        for seed in range(seeds):
            refusal = first_refusal(application, seed)
            outcome = f"stopped at `{refusal[0]}`: {refusal[1]}" if refusal else "passes the gate, flash and bench"
            print(f"{application}, seed {seed}: {outcome}", flush=True)
            has_failed |= refusal is not None and "no bundle was written" not in refusal[1]
    raise typer.Exit(has_failed)


if __name__ == "__main__":
    typer.run(main)
