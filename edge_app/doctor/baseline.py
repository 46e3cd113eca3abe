"""What `doctor` says of a monitor's stored baseline, and how a new monitor is commissioned."""

from collections.abc import Iterator

from edge_app.config.device import DeviceConfig
from edge_app.doctor.finding import Finding
from edge_app.service.storage.stored_baselines import Loaded
from firmware.manifest import UNUSUAL


def commissioning_advice(config: DeviceConfig, learn_command: str = "edgewarden learn") -> str:
    console = f" or press Learn at {config.console.url}" if config.console else ""
    return f"run `{learn_command}`{console} while the machine works normally, or flash a model"


def check_baseline(config: DeviceConfig, name: str, loaded: Loaded, has_model: bool) -> Iterator[Finding]:
    baseline, damaged_copies = loaded
    if baseline is None and damaged_copies:
        remedy = "`edgewarden baseline --restore` a copy, or `edgewarden learn` again"
        yield Finding(name, "problem", f"its baseline is damaged, so unusual sound is not noticed; {remedy}")
    elif baseline is None and has_model:
        yield Finding(name, "ok", "no baseline yet; it learns a provisional one from its first minutes of normal work")
    elif baseline is None:
        yield Finding(name, "warning", f"not yet monitoring; {commissioning_advice(config)}")
    else:
        text = f"baseline {baseline.version} of {baseline.time[:10]}, from {baseline.heard_s:.0f} s of sound"
        if baseline.is_confirmed:
            yield Finding(name, "ok", text if has_model else f"no model, but {text}")
        else:
            remedy = "if the machine was healthy then, `edgewarden baseline --confirm`"
            yield Finding(name, "warning", f"{text}, is provisional and raises no '{UNUSUAL}'; {remedy}")
        if damaged_copies:
            yield Finding(name, "warning", "one of its baseline's two copies is damaged; the next start replaces it")
