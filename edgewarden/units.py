"""Amounts as text."""

from collections.abc import Mapping


def counted(count: int, singular: str, plural: str = "") -> str:
    """For example "1 file" or "2 files"."""
    return f"1 {singular}" if count == 1 else f"{count:,} {plural or singular + 's'}"


def by_name(counts: Mapping[str, int]) -> str:
    """For example "chatter 3, worn 1", the most frequent first."""
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items(), key=lambda each: -each[1]))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, rest_s = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest_s} s"
    return f"{minutes // 60} h {minutes % 60} min"


def kilohertz(hz: float) -> str:
    return f"{hz / 1000:.1f} kHz"
