"""A model's figures from validation or from `evaluate`, as text."""

from collections.abc import Mapping
from typing import Any

_NAME_WIDTH = 14
_NEXT_LINE = "\n" + " " * _NAME_WIDTH


def headline(figures: Mapping[str, Any]) -> str:
    return f"AP50 {figures['ap50']:.3f}" if "ap50" in figures else f"Accuracy {figures['accuracy']:.1%}"


def describe_figures(figures: Mapping[str, Any]) -> str:
    return as_table(_rows(figures))


def describe_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """What a flash would change: each figure, and each recording whose alarms go differently."""
    old_rows = _rows(old)
    new_rows = _rows(new)
    rows = {}
    for name in new_rows | old_rows:
        was = old_rows.get(name) or "none"
        now = new_rows.get(name) or "none"
        if was != now:
            rows[name] = f"old  {was}{_NEXT_LINE}new  {now}"
        elif now != "none":
            rows[name] = f"both {now}"
    rows["Changed"] = _NEXT_LINE.join(_changed_mistakes(old.get("mistakes", {}), new.get("mistakes", {})))
    return as_table(rows)


def _changed_mistakes(old: Mapping[str, Mapping[str, int]], new: Mapping[str, Mapping[str, int]]) -> list[str]:
    lines = []
    for file in sorted({*old, *new}):
        for kind in ("false_alarms", "missed"):
            was = old.get(file, {}).get(kind, 0)
            now = new.get(file, {}).get(kind, 0)
            if was != now:
                lines.append(f"{file}: {kind.replace('_', ' ')} {was} -> {now}")
    return lines


def _rows(figures: Mapping[str, Any]) -> dict[str, str]:
    if "ap50" in figures:
        return _box_rows(figures)
    if "flagged" in figures:
        return (_label_rows(figures) if "accuracy" in figures else {}) | _stream_rows(figures) | _baseline_rows(figures)
    return _label_rows(figures) | (_item_rows(figures) if "items" in figures else _stream_rows(figures))


def _box_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    in_float = f" ({figures['float_ap50']:.3f} in float)" if "float_ap50" in figures else ""
    normal = figures["normal_images"]
    with_fault = figures["images"] - normal
    rows = {
        "AP50": f"{figures['ap50']:.3f}{in_float}" if figures["per_class"] else "the data holds no box",
        "Per class": ", ".join(f"{label} {row['ap50']:.3f}" for label, row in figures["per_class"].items()),
        "Boxes": f"precision {figures['precision']:.1%}, recall {figures['recall']:.1%} "
        f"at a confidence of {figures['threshold']:.2f}",
        "Missed": f"{figures['missed']} of {with_fault} images with a fault",
        "False alarms": f"{figures['false_alarms']} of {normal} images without one"
        if normal
        else "every image holds a fault",
    }
    if figures.get("blank_images"):
        rows["Blank"] = f"{figures['blank_images']} images, in which nothing is found"
    return rows


def _label_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    in_float = f" ({figures['float_accuracy']:.1%} in float)" if "float_accuracy" in figures else ""
    return {
        "Accuracy": f"{figures['accuracy']:.1%}{in_float}, macro F1 {figures['macro_f1']:.1%}",
        "Unweighted": f"precision {figures['uap']:.1%}, recall {figures['uar']:.1%}" if "uap" in figures else "",
        "AUC": "" if figures.get("auc") is None else f"{figures['auc']:.4f}, of faults against normal input",
        "Recall": ", ".join(f"{label} {row['recall']:.1%}" for label, row in figures["per_class"].items()),
    }


def _item_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    rows = {
        "Missed": f"{figures['missed']} of {figures['items'] - figures['normal_items']} defective rivets passed",
        "False alarms": f"{figures['false_alarms']} of {figures['normal_items']} normal rivets",
    }
    if figures.get("scan_again"):
        rows["Not judged"] = f"{figures['scan_again']} rivets, counted as wrong. {figures['first_refusal']}"
    return rows


def _stream_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    reaction = figures["reaction_ms"]
    bound = figures["false_alarms_per_day_at_most"]
    rows = {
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
    rooms = figures.get("rooms")
    if rooms and rooms["count"]:
        rows["No machine"] = (
            f"an alarm in {rooms['alarmed']} of {rooms['count']} made-up rooms with talk, clatter or noise"
        )
    if quicker := figures.get("quicker_rules"):
        choices = ", ".join(f"{each['reaction_ms']:g} ms with {each['false_alarms']}" for each in quicker)
        rows["Quicker"] = f"{choices} false alarms in validation; choose with `quantize --reaction-ms`"
    if figures.get("silent_s"):
        rows["Not scored"] = f"{figures['silent_s']:g} s of silence"
    return rows


def _baseline_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    flagged = figures["flagged"]
    auc = figures["distance_auc"]
    lines = [
        f"{label}{' (normal)' if label in figures['normal'] else ''}: {row['either']} of {row['count']}, "
        f"{row['alarm']} by an alarm and {row['ill_health']} by ill health"
        for label, row in flagged.items()
    ]
    distances = {label: row["median_distance"] for label, row in flagged.items()}
    medians = [f"{label} {distance:.2f}" for label, distance in distances.items() if distance is not None]
    rows = {
        "Flagged": _NEXT_LINE.join(lines),
        "Distance": f"medians: {', '.join(medians)}" if medians else "",
        "Distance AUC": "" if auc is None else f"{auc:.4f}, of faults against normal input",
    }
    if too_short := sum(row["too_short"] for row in flagged.values()):
        count = sum(row["count"] for row in flagged.values())
        rows["Too short"] = (
            f"{too_short} of {count} recordings or spans. A baseline needs about five seconds to alarm, "
            "so go by the distance"
        )
    return rows


def as_table(rows: Mapping[str, str]) -> str:
    return "\n".join(f"{name:{_NAME_WIDTH}}{text}" for name, text in rows.items() if text)
