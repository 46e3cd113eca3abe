"""What a bundle holds, as text."""

from edgewarden.commands.text.figures import as_table, describe_figures
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Q15_ONE, Manifest


def describe_bundle(bundle: Bundle) -> str:
    manifest = bundle.manifest
    limits = {label: f" for up to {limit_s:g} s" for label, limit_s in manifest.normal_for_s.items()}
    normal = [label + limits.get(label, "") for label in manifest.normal]
    rows = {
        "Bundle": f"{bundle.name}, {'signed' if bundle.signature else 'not signed'}",
        "Model": f"{manifest.application} {manifest.model_version}, int8, {len(bundle.members[MODEL]) // 1024} KiB",
        "Trained on": f"{manifest.data} data",
        "Normal": ", ".join(normal) or "whatever gets no box",
        "Faults": ", ".join(manifest.faults),
        "Front end": _describe_front_end(manifest),
        "Alarm rule": _describe_rule(manifest),
    }
    heading = "On validation data"
    if manifest.figures.get("invented"):
        heading += " with invented faults"
    if manifest.figures.get("refit"):
        heading += ", before the network was trained again on all data"
    return f"{as_table(rows)}\n\n{heading}:\n{describe_figures(manifest.figures)}"


def _describe_front_end(manifest: Manifest) -> str:
    """Without its tables of numbers."""
    settings = []
    for key, value in manifest.front_end.items():
        if key in ("input_px", "frame_px"):
            settings.append(f"{key} {'x'.join(map(str, value))}")
        elif not isinstance(value, list | dict):
            settings.append(f"{key} {value}")
    return ", ".join(settings)


def _describe_rule(manifest: Manifest) -> str:
    rule = manifest.alarm_rule
    if "items" in manifest.figures:
        return f"a rivet passes if its defects together score under {rule.on_q15 / Q15_ONE:.2f}"
    pace = "frame" if "ap50" in manifest.figures else f"{manifest.hop_ms:g} ms"
    confirmation = f", confirmed for {rule.confirm_ms} ms" if rule.confirm_ms else ""
    return (
        f"a decision every {pace}, alpha {rule.alpha_q15 / Q15_ONE:.3f}, "
        f"on {rule.on_q15 / Q15_ONE:.2f}, off {rule.off_q15 / Q15_ONE:.2f}, hold {rule.hold_ms} ms{confirmation}"
    )
