"""The scanned row of a marked alarm, as training data."""

from collections.abc import Sequence

from edge_app.service.marks import Mark
from training.evidence import Evidence, EvidenceWriter, NotUsableError


class ScanWriter(EvidenceWriter):
    """Writes the scan, with the crew's label for each marked rivet and the model's for the others."""

    suffix = ".csv"

    def add(self, name: str, evidence: Evidence, marks: Sequence[Mark]) -> None:
        labels = list(marks[0].row_labels)
        if not labels:
            raise NotUsableError("its row was not judged, or its results are no longer in the history")
        for mark in marks:
            labels[mark.alarm["position"] - 1] = mark.label
        file = f"{name}.csv"
        self.write(file, evidence[self.suffix])
        rows = [(file, position, label) for position, label in enumerate(labels, 1)]
        self.add_label_rows(("file", "position", "label"), rows)
