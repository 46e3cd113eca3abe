"""What scores and row marks become: results, alarms and each plate's record."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from edge_app.apps.rivets.gates import UnfitRowError
from edge_app.apps.rivets.plates import PlateJudge, Rivet
from edge_app.apps.rivets.plugin import PLATE_RECORDS
from edge_app.apps.rivets.verdicts import type_and_grade
from edge_app.core.dial import Dial, DialLimits
from edge_app.core.interfaces import Window
from edge_app.core.site import Site
from edge_app.system.clock import timestamp
from firmware.manifest import AlarmRule, Manifest
from hw.scan_block import ScanBlock

CRACK = "=crack<b>_severe"
GOOD = (0, 0)
BAD = (0, 1)


class Line:
    """Plates of two rows of two rivets."""

    def __init__(self):
        rule = AlarmRule(alpha_q15=2**15, on_q15=6000, off_q15=1, hold_ms=0)
        self.rule = rule
        fields = {"model_version": "1", "application": "rivets", "data": "real", "front_end": {}, "hop_ms": 50}
        self.judge = PlateJudge(Manifest(labels=["ok", CRACK], normal=["ok"], alarm_rule=rule, **fields), 2, 2)
        self.events = []
        self.at_s = 0.0

    def note(self, scene, after_s=0.0):
        self.at_s += after_s
        self.events += self.judge.note(Window(self.at_s, None, scene=scene))

    def scan(self, defects, is_odd=False, **names):
        """Each rivet's share of the crack's score, or None for a row that cannot be read."""
        self.note(ScanBlock(self.at_s, mark="start_row", **names))
        self.note(ScanBlock(self.at_s), 5)
        if defects is None:
            self.note(UnfitRowError("gap", "data is missing"))
        for share in defects or ():
            scores = np.int32([32000 * (1 - share), 32000 * share])
            self.events += self.judge.update(scores, Window(self.at_s, scores, scene=Rivet(is_odd)))
        return self.judge.found

    def of(self, kind):
        return [event for event in self.events if event.kind == kind]

    def verdicts(self):
        return [(event.details["plate"], event.label, event.details["unread_rows"]) for event in self.of("plate")]


def test_an_alarm_stands_for_its_plate_and_for_a_second_at_least():
    line = Line()
    assert [line.scan(BAD), line.scan(GOOD)] == [[CRACK], [CRACK]]
    line.note(ScanBlock(line.at_s, mark="start_row"), 0.1)
    assert line.judge.found == [CRACK]
    line.note(ScanBlock(line.at_s), 1)
    assert (line.judge.found, len(line.of("clear"))) == ([], 1)
    assert [(event.details["row"], event.details["position"]) for event in line.of("result")] == [
        (1, 1),
        (1, 2),
        (2, 1),
        (2, 2),
    ]
    assert line.of("alarm")[0].details == {
        "plate": "1",
        "row": 1,
        "position": 2,
        "type": "=crack<b>",
        "grade": "severe",
        "defect": True,
    }


def test_the_dial_decides_a_doubtful_rivet_and_loses_no_row_of_the_plate():
    line = Line()
    line.scan((0.15, 0))
    line.judge.tune(Dial(sensitivity=7).applied_to(line.rule, DialLimits()))
    line.scan((0.15, 0))
    (plate,) = line.of("plate")
    assert [rivet["defect"] for rivet in plate.details["rivets"]] == [False, False, True, False]


def test_a_sites_message_leaves_the_place_of_a_rivet_or_a_row():
    line = Line()
    line.scan(BAD)
    line.scan(None)
    site = Site(messages={CRACK: "Tag it.", "scan_again": "Press F2."})
    assert [site.customize(alarm, alarm.label).message for alarm in line.of("alarm")] == [
        "Plate 1, row 1, rivet 2 is defective. Tag it.",
        "Plate 1, row 2: scan again, as data is missing. Press F2.",
    ]


def test_an_unread_row_is_never_filled_in_by_an_unnamed_one():
    line = Line()
    assert [line.scan(row) for row in (GOOD, None, GOOD, GOOD)] == [[], ["scan_again"], [], []]
    assert line.verdicts() == [("1", "scan_again", [2]), ("2", "pass", [])]


def test_a_named_row_can_be_scanned_again():
    line = Line()
    plan = [(None, 1), (GOOD, 2), (None, 1), (GOOD, 1)]
    assert [line.scan(defects, plate="A", row=row) for defects, row in plan] == [*[["scan_again"]] * 3, []]
    assert line.verdicts() == [("A", "scan_again", [1]), ("A", "scan_again", [1]), ("A", "pass", [])]
    assert (len(line.of("result")), len(line.of("clear"))) == (4, 1)


@pytest.mark.parametrize("names", [{"plate": "B", "row": 2}, {"plate": "A", "row": 1}, {"row": 1}])
def test_a_plate_that_is_left_early_does_not_pass(names):
    line = Line()
    line.scan(GOOD, plate="A", row=1)
    line.scan(GOOD, **names)
    assert line.verdicts() == [("A", "scan_again", [2])]


def test_an_uncertain_or_unfamiliar_rivet_does_not_pass():
    line = Line()
    assert line.scan((0.1, 0.3)) == [CRACK]
    assert [event.label for event in line.of("result")] == ["ok", CRACK]
    assert line.scan(GOOD, is_odd=True) == [CRACK, "scan_again"]
    assert (len(line.of("result")), line.of("alarm")[-1].cause) == (2, "unfamiliar")


@pytest.mark.parametrize(
    ("label", "parts"),
    [
        ("foot_cross_mild", ("foot_cross", "mild")),
        ("Axial, grade 2", ("Axial", "2")),
        ("radial (severe)", ("radial", "severe")),
        ("crack", ("crack", None)),
        ("severe", ("severe", None)),
    ],
)
def test_a_label_gives_type_and_grade(label, parts):
    assert type_and_grade(label) == parts


def test_names_stay_text_in_the_map_the_table_and_the_path(tmp_path):
    line = Line()
    line.scan(BAD, plate="../<svg>&")
    line.scan(None)
    _, path = PLATE_RECORDS.save(line.of("plate")[0].stamp("cell", "probe", "1", timestamp()), tmp_path)
    assert path.parent == tmp_path
    assert "Plate ../<svg>&: defective" in list(ElementTree.parse(path).getroot().itertext())
    rows = list(csv.DictReader(path.with_suffix(".csv").read_text("utf-8-sig").splitlines()))
    assert [row["verdict"] for row in rows] == ["pass", "defective", "scan_again", "scan_again"]
    assert rows[1]["label"] == f"'{CRACK}"
