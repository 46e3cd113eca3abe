"""Figures and bundles as text for people."""

from collections.abc import Mapping
from typing import Any

from firmware.bundle import MODEL, Bundle
from firmware.manifest import Q15_ONE


def describe_bundle(bundle: Bundle) -> str:
    manifest, rule = bundle.manifest, bundle.manifest.alarm_rule
    rows = {
        "Bundle": f"{bundle.name}, {'signed' if bundle.signature else 'not signed'}",
        "Model": f"{manifest.application} {manifest.model_version}, int8, {len(bundle.members[MODEL]) // 1024} KiB",
        "Trained on": f"{manifest.data} data",
        "Normal": ", ".join(manifest.normal),
        "Faults": ", ".join(manifest.faults),
        "Front end": ", ".join(
            f"{key} {value}" for key, value in manifest.front_end.items() if not isinstance(value, list)
        ),
        "Alarm rule": (
            f"a decision every {manifest.hop_ms:g} ms, alpha {rule.alpha_q15 / Q15_ONE:.3f}, "
            f"on {rule.on_q15 / Q15_ONE:.2f}, off {rule.off_q15 / Q15_ONE:.2f}, hold {rule.hold_ms} ms"
        ),
    }
    caveat = ", before the network was trained again on all data" if manifest.figures.get("refit") else ""
    return f"{_table(rows)}\n\nOn validation data{caveat}:\n{describe_figures(manifest.figures)}"


def describe_figures(figures: Mapping[str, Any]) -> str:
    in_float = f" ({figures['float_accuracy']:.1%} in float)" if "float_accuracy" in figures else ""
    reaction, bound = figures["reaction_ms"], figures["false_alarms_per_day_at_most"]
    rows = {
        "Accuracy": f"{figures['accuracy']:.1%}{in_float}, macro F1 {figures['macro_f1']:.1%}",
        "Recall": ", ".join(f"{label} {row['recall']:.1%}" for label, row in figures["per_class"].items()),
        "Missed": ", ".join(f"{label} {row['missed']} of {row['count']}" for label, row in figures["faults"].items())
        or "the data holds no fault",
        "Reaction": (
            f"p50 {reaction['p50']:g} ms, p95 {reaction['p95']:g} ms over {reaction['count']} onsets"
            if reaction["count"]
            else "no change from normal to a fault was caught"
        ),
        "False alarms": (
            f"{figures['false_alarms']} in {figures['hours']:.3g} hours of normal input, "
            f"which allows up to {bound:,.0f} a day (95 % bound)"
            if bound
            else "the data holds no normal input"
        ),
    }
    if figures.get("silent_s"):
        rows["Not scored"] = f"{figures['silent_s']:g} s of silence"
    return _table(rows)


def _table(rows: Mapping[str, str]) -> str:
    return "\n".join(f"{name:14}{text}" for name, text in rows.items())
