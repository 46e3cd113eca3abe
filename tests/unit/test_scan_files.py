"""Scans and their labels, as instruments and spreadsheets save them."""

import math
from contextlib import closing

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hw import probe, scan_file
from hw.errors import DeviceLostError, InputError
from hw.probe import SerialSource
from hw.scan_file import as_blocks, read_scan
from hw.scan_lines import ScanParser
from tests.support.fake_probe import Instrument
from training.rivets.scans import labelled_rows

MILLIVOLTS = np.random.default_rng(0).normal(0, 900, (20, 14)).round(3)
GATES = [f"gate_{number}" for number in range(1, 15)]
IN_MV = [f"{gate} (mV)" for gate in GATES]


def table(header=IN_MV, separator=",", mark=".", lead=lambda index: [], values=MILLIVOLTS):
    rows = [[*lead(index), *(f"{value:.6f}".replace(".", mark) for value in row)] for index, row in enumerate(values)]
    return "".join(separator.join(row) + "\n" for row in ([header] if header else []) + rows)


def read(tmp_path, text, name="scan.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    return list(read_scan(tmp_path / name))


def volts_of(scan):
    return np.array([reading.volts for reading in scan.readings if len(reading.volts)])


def grouped(text):
    return "\n".join(
        [
            text.splitlines()[0],
            *(";".join(f"{value:,.3f}" for value in row).translate({44: 46, 46: 44}) for row in MILLIVOLTS),
        ]
    )


FORMS = {
    "plain": table(),
    "spaces in names": table([f"Gate {number} (mV)" for number in range(1, 15)]),
    "a total": table(["sample", *IN_MV], lead=lambda index: [str(index)]) + "Total" + ",1" * 14,
    "no header": table(None, values=MILLIVOLTS / 1000),
    "counted, no header": table(None, lead=lambda index: [str(index)], values=MILLIVOLTS / 1000),
    "semicolons and decimal commas": table(separator=";", mark=","),
    "grouped digits": grouped(table(separator=";")),
    "tabs": table(separator="\t", mark=","),
    "spaces": table([f"g{number}_mV" for number in range(1, 15)], "  "),
    "quoted decimal commas": '"' + table(separator='","', mark=",").replace("\n", '"\n"')[:-1],
    "titles and a footer": "\ufeffProbe 7, 2027-01-01\nSpeed;8 mm/s\n\n" + table() + "\n,,,\nEnd of data\n",
    "windows": table().replace("\n", ",\r\n\r\n"),
    "a row of units": table(GATES).replace("\n", "\n" + ",".join(["[mV]"] * 14) + "\n", 1),
    "microvolts": table([f"CH{number} / µV" for number in range(14)], values=1000 * MILLIVOLTS),
    "named by time": table(
        ["Time", *map(str, range(150, 1550, 100))], lead=lambda i: [str(i)], values=MILLIVOLTS / 1000
    ),
    "sorted by name": table(sorted(IN_MV), values=MILLIVOLTS[:, np.argsort(IN_MV)]),
    "other columns": table(["Plate", "Temp 1", *IN_MV], lead=lambda index: ["Sample A", "21.5"]),
    "a repeated header": table(values=MILLIVOLTS[:9]) + table(values=MILLIVOLTS[9:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_volts(tmp_path, form):
    (scan,) = read(tmp_path, FORMS[form])
    np.testing.assert_allclose(volts_of(scan), MILLIVOLTS / 1000, rtol=1e-5)
    assert all(len(reading.volts) for reading in scan.readings[:20])


def test_a_workbook_has_a_row_on_each_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for sheet in (book.create_sheet(), book.create_sheet()):
        for row in (["Plate 4"], [], ["Time (ms)", *IN_MV], *([50 * i, *row] for i, row in enumerate(MILLIVOLTS))):
            sheet.append(row)
    book.save(tmp_path / "P4.xlsx")
    first, second = read_scan(tmp_path / "P4.xlsx")
    assert [(scan.plate, scan.row) for scan in (first, second)] == [("P4", 1), ("P4", 2)]
    np.testing.assert_allclose(volts_of(second), MILLIVOLTS / 1000, rtol=1e-5)
    assert second.times_s[-1] == pytest.approx(0.95)


def test_plates_and_rows_are_named_once_and_clock_times_set_the_pace(tmp_path):
    names = {0: ["A", "1"], 5: ["", "Row 2"], 10: ["B", "1.0"]}
    text = table(
        ["Plate", "ROW", "Timestamp", *IN_MV],
        lead=lambda i: [*names.get(i, ["", ""]), f"2027-01-01 08:00:{i / 10:06.3f}"],
    )
    scans = read(tmp_path, text)
    assert [(scan.plate, scan.row, len(scan.readings)) for scan in scans] == [("A", 1, 5), ("A", 2, 5), ("B", 1, 10)]
    blocks = list(as_blocks(scans))
    assert [block.mark for block in blocks if block.mark] == [*["start_row", "end_row"] * 3, "end_plate"]
    assert sum(len(block.readings) for block in blocks) == 20
    assert blocks[-1].end_s == pytest.approx(1.95)


@pytest.mark.parametrize("cell", ["", "NaN", "OVER", "9.9e37", "1e999", '"1,234"', "1,2"])
def test_a_bad_value_damages_its_reading_and_no_other(tmp_path, cell):
    (scan,) = read(tmp_path, table().replace(f"{MILLIVOLTS[7, 3]:.6f}", cell))
    assert [index for index, reading in enumerate(scan.readings) if not len(reading.volts)] == [7]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "no line holds 14"),
        ("a.csv", table(None, values=MILLIVOLTS[:, :12]), "no line holds 14"),
        ("a.csv", table(None, lead=lambda index: ["1", "2"]), "line 1: 16 columns"),
        ("a.csv", table(["gate_0", *GATES], lead=lambda index: ["1"]), "numbers 15 columns"),
        ("a.csv", table(["row", *GATES], lead=lambda index: ["top"]), "line 2: 'top' is not a whole number"),
        ("a.csv", ",".join(["1"] * 20_000), "more than 16384 columns"),
        ("a.xlsx", table(), "not a readable xlsx"),
        ("a.wav", table(), "not a scan"),
    ],
    ids=lambda value: value[:16],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, name)


def test_a_workbook_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    openpyxl.Workbook().save(tmp_path / "a.xlsx")
    monkeypatch.setattr(scan_file, "MAX_BYTES", (tmp_path / "a.xlsx").stat().st_size)
    with pytest.raises(InputError, match="once unpacked"):
        list(read_scan(tmp_path / "a.xlsx"))


@given(st.lists(st.text(',;\t "0123456789.-ex\0\r', max_size=80) | st.text(max_size=40), max_size=6))
def test_no_noise_keeps_later_lines_from_being_read(noise):
    parser = ScanParser("mV")
    for line in [*noise, ",".join("abcdefghijklmn"), table(None).splitlines()[0]]:
        try:
            parser.parse(line)
        except InputError:
            continue
    line = parser.parse(table(None).splitlines()[1])
    np.testing.assert_allclose(line.reading.volts, MILLIVOLTS[1] / 1000, rtol=1e-5)


def test_a_serial_port_gives_whole_lines_says_when_it_is_quiet_and_notices_being_pulled(monkeypatch):
    monkeypatch.setattr(probe, "MAX_LINE_BYTES", 500)
    instrument = Instrument()
    with closing(SerialSource(instrument.path, 115_200, "mV", 0.0)) as source:
        with pytest.raises(DeviceLostError):
            SerialSource(instrument.path, 115_200, "mV", 0.0)
        text = table(None, ";", ",").replace("\n", "\r").encode()
        instrument.write(text[:50])
        assert source.read().readings == []
        instrument.write(text[50:] + b"\xff" * 600)
        readings = []
        while len(readings) < 21:
            readings += source.read().readings
        np.testing.assert_allclose([reading.volts for reading in readings[:20]], MILLIVOLTS / 1000, rtol=1e-5)
        assert not len(readings[20].volts)
        assert math.isnan(readings[0].tick)
        instrument.close()
        with pytest.raises(DeviceLostError):
            source.read()


def labelled(tmp_path, labels):
    (tmp_path / "scans").mkdir()
    read(tmp_path, table(["row", *IN_MV], lead=lambda index: [str(1 + index // 10)]), "scans/a.csv")
    read(tmp_path, table(), "scans/b.csv")
    (tmp_path / "labels.csv").write_text(labels)
    return [(row.path.name, row.scan.row, row.labels, row.group) for row in labelled_rows(tmp_path)]


def test_labels_find_their_rivets_in_any_order(tmp_path):
    labels = "Plates\nFile;Row;Rivet;Label;Plate\nA;2;4;crack;X\nscans\\a.csv;2;3;OK;X\nb.csv;3;;ok;x\nb.csv;3;;ok;x\n"
    assert labelled(tmp_path, labels) == [("a.csv", 2, ["ok", "crack"], "x"), ("b.csv", 1, ["ok", "ok"], "x")]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("a.csv,1,1,ok\na.csv,1,3,ok", "line 3: this row's positions skip"),
        ("a.csv,1,1,ok\na.csv,1,1,ok", "skip or repeat"),
        ("a.csv,,1,ok", "2 rows that fit"),
        ("a.csv,7,1,ok", "no such plate and row"),
        ("b.csv,1,1,ok\nb.csv,2,1,ok", "labelled as several rows"),
        ("c.csv,1,1,ok", "no scan is named 'c.csv'"),
        ("a.csv,1,1,", "cannot be a label"),
        ("", "labels no rivet"),
    ],
)
def test_labels_that_could_land_on_another_rivet_are_refused(tmp_path, lines, cause):
    with pytest.raises(InputError, match=cause):
        labelled(tmp_path, f"file,row,position,label\n{lines}\n")
