"""What a bundle holds, as text."""

from edgewarden.commands.text.figures import as_table, describe_figures
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Q15_ONE


def describe_bundle(bundle: Bundle) -> str:
    manifest, rule = bundle.manifest, bundle.manifest.alarm_rule
    pace = "frame" if "ap50" in manifest.figures else f"{manifest.hop_ms:g} ms"
    limits = {label: f" for up to {limit_s:g} s" for label, limit_s in manifest.normal_for_s.items()}
    normal = [label + limits.get(label, "") for label in manifest.normal]
    rows = {
        "Bundle": f"{bundle.name}, {'signed' if bundle.signature else 'not signed'}",
        "Model": f"{manifest.application} {manifest.model_version}, int8, {len(bundle.members[MODEL]) // 1024} KiB",
        "Trained on": f"{manifest.data} data",
        "Normal": ", ".join(normal) or "whatever gets no box",
        "Faults": ", ".join(manifest.faults),
        "Front end": ", ".join(
            f"{key} {'x'.join(map(str, value)) if key.endswith('_px') else value}"
            for key, value in manifest.front_end.items()
            if not isinstance(value, list | dict) or key in ("input_px", "frame_px")
        ),
        "Alarm rule": f"a rivet passes if its defects together score under {rule.on_q15 / Q15_ONE:.2f}"
        if "items" in manifest.figures
        else (
            f"a decision every {pace}, alpha {rule.alpha_q15 / Q15_ONE:.3f}, "
            f"on {rule.on_q15 / Q15_ONE:.2f}, off {rule.off_q15 / Q15_ONE:.2f}, hold {rule.hold_ms} ms"
            + (f", confirmed for {rule.confirm_ms} ms" if rule.confirm_ms else "")
        ),
    }
    caveat = ", before the network was trained again on all data" if manifest.figures.get("refit") else ""
    caveat = (" with invented faults" if manifest.figures.get("invented") else "") + caveat
    return f"{as_table(rows)}\n\nOn validation data{caveat}:\n{describe_figures(manifest.figures)}"
