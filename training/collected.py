"""Marked evidence as a labelled set. The verdicts are the crews'; spans, boxes and other labels are the model's."""

from collections.abc import Mapping
from pathlib import Path

import soundfile

from edge_app.core.applications import plugin_named
from edge_app.service.marks import SUFFIX, Mark
from training.conveyor.evidence import FrameWriter
from training.evidence import NotUsableError
from training.folders import mark_collected
from training.rivets.evidence import ScanWriter
from training.sound.evidence import SoundWriter


class CollectedSet:
    """The data set that `collect` builds in `folder`. Each alarm goes to the writer for its kind of file."""

    def __init__(self, application: str, folder: Path) -> None:
        self._applications = [application]
        if plugin_named(application).application_without_model():
            self._applications.append("")  # of a monitor that had only a baseline
        self._folder = folder
        self._writers = (SoundWriter(folder), FrameWriter(folder), ScanWriter(folder))
        self.marks: list[Mark] = []

    def add(self, evidence_id: str, files: Mapping[str, bytes]) -> None:
        """Add one alarm's files, given by name. Evidence of another application is skipped."""
        evidence = {name.removeprefix(evidence_id): content for name, content in files.items()}
        try:
            marks = [Mark.model_validate_json(text) for suffix, text in evidence.items() if suffix.endswith(SUFFIX)]
            if not marks or marks[0].application not in self._applications:
                return
            writer = next((writer for writer in self._writers if writer.suffix in evidence), None)
            if writer is None:
                raise NotUsableError("its sound was not kept; set keep_sound = true for the monitor")
            writer.add(evidence_id, evidence, marks)
        except (ValueError, KeyError, TypeError, IndexError, soundfile.LibsndfileError) as error:
            raise NotUsableError("its files are damaged or incomplete") from error
        self.marks += marks

    def finish(self) -> None:
        mark_collected(self._folder, sorted({mark.label for mark in self.marks if mark.verdict == "wrong"}))
        for writer in self._writers:
            writer.finish()
