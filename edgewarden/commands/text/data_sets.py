"""A data set's summary, as text."""

from edgewarden.data_summary.counts import DataCounts, SplitCounts, Tally
from edgewarden.data_summary.summary import DataSummary
from edgewarden.units import counted, duration

# A title, the unit, and what is counted
_FORMAT_WORDS = {
    "rates_hz": ("Sample rates", "Hz", "recording"),
    "sizes_px": ("Sizes", "px", "image"),
    "rivets_per_row": ("Row lengths", "rivets", "row"),
}
_MOST_FORMATS = 6


def describe_data(summary: DataSummary) -> list[str]:
    counts = summary.counts
    lines = [f"A set of {'simulated ' if counts.is_simulated else ''}{summary.kind}.", ""]
    lines += _aligned([row for name, split in counts.splits.items() for row in _split_rows(name, split)])
    lines += [_describe_formats(counts), ""]
    command = f"`train {summary.application}`"
    if summary.check.warnings:
        lines.append(f"{command} would say:")
        lines += [f"- {warning}" for warning in summary.check.warnings]
    elif summary.check.refusal is None:
        lines.append(f"{command} would give no warning.")
    return lines


def _describe_formats(counts: DataCounts) -> str:
    title, unit, noun = _FORMAT_WORDS[counts.format_name]
    usual = counts.formats.most_common(_MOST_FORMATS)
    formats = [f"{value} {unit} ({counted(count, noun)})" for value, count in usual]
    if len(counts.formats) > len(usual):
        formats.append(f"and {len(counts.formats) - len(usual):,} more")
    return f"{title}: {', '.join(formats)}."


def _split_rows(name: str, split: SplitCounts) -> list[list[str]]:
    columns = list(split.total.amounts)
    heads = ["length" if column == "seconds" else column.replace("_", " ") for column in columns]
    rows = [[name, *heads]]
    rows += [[f"  {label}", *_cells(split.labels[label], columns)] for label in sorted(split.labels)]
    return [*rows, ["  (in all)", *_cells(split.total, columns)], []]


def _cells(tally: Tally, columns: list[str]) -> list[str]:
    cells = []
    for column in columns:
        amount = tally.amounts.get(column)
        if amount is None:
            cells.append("")
        else:
            cells.append(duration(amount) if column == "seconds" else f"{amount:,}")
    return cells


def _aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=False)]
    lines = []
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=False)]
        if row:
            cells[0] = row[0].ljust(widths[0])
        lines.append("   ".join(cells).rstrip())
    return lines
