"""The sound of a marked alarm, as training data."""

import io
import json
from collections.abc import Sequence

import soundfile

from edge_app.service.marks import Mark
from training.evidence import Evidence, EvidenceWriter, NotUsableError

_LEAD_S = 1.0  # of the sound that led to a wrong alarm
_NOTICE_S = 0.25  # by which a fault ends before the model notices


class SoundWriter(EvidenceWriter):
    """Writes the recording, and labels the span that raised the alarm."""

    suffix = ".wav"

    def add(self, name: str, evidence: Evidence, marks: Sequence[Mark]) -> None:
        mark = marks[-1]
        alarm_s = float(json.loads(evidence[".json"])["alarm_s"])
        start_s = alarm_s - mark.confirm_s
        end_s = soundfile.info(io.BytesIO(evidence[self.suffix])).duration
        if mark.verdict == "wrong":
            start_s -= _LEAD_S
        elif mark.lasted_s is not None:
            end_s = min(end_s, alarm_s + mark.lasted_s - _NOTICE_S)
        start_s = max(0.0, start_s)
        if end_s <= start_s:
            raise NotUsableError("its fault was too brief to learn from")
        file = f"{name}.wav"
        self.write(file, evidence[self.suffix])
        row = (file, round(start_s, 3), round(end_s, 3), mark.label)
        self.add_label_rows(("file", "start_s", "end_s", "label"), [row])
