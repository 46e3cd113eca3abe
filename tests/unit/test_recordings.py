"""Finding a data set's sound recordings and their labels."""

import csv
import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from hw.errors import InputError
from training.folders import choose_split
from training.labels import choose_normal
from training.sound.recordings import find_recordings
from training.table import read_rows

SPANS = [(0.5, 1.25, "stable"), (1.25, 2.0, "too fast")]


def make(folder, *names, **texts):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.zeros(24_000), 8000, format="WAV")
    for name, text in texts.items():
        (folder / name.replace("_", ".")).write_bytes(text.encode())


def found(folder, unlabelled=None):
    return {str(each.path.relative_to(folder)): each.spans for each in find_recordings(folder, unlabelled)}


def test_class_folders(tmp_path):
    make(tmp_path, "stable/a.wav", "stable/day2/B.WAV", "Stable/c.wav", "worn/d.wav", "worn/._d.wav", ".git/e.wav")
    labels = {name: span.label for name, (span,) in found(tmp_path).items()}
    assert labels == {
        "stable/a.wav": "stable",
        "stable/day2/B.WAV": "stable",
        "Stable/c.wav": "stable",
        "worn/d.wav": "worn",
    }


@pytest.mark.parametrize(
    "track",
    [
        "0.500000\t1.250000\tstable\n1.250000\t2.000000\ttoo fast\n",
        "\ufeff0,5\t1,25\tstable \r\n\r\n1,25\t2\ttoo fast",
        "1.25\t2\ttoo fast\n\\\t100.0\t900.0\n0.5\t1.25\tstable\n2.5\t2.5\ta marker\n",
        'Monday, blade 2\nstart;end;label\n"0,5";"1,25";"stable"\n1,25;2;too fast;\n',
        "0.5,1.25,stable\n1.25,2,too fast\n",
        "0.5 1 stable\n0.9 1.25 STABLE\n1.25 2 too fast\n",
    ],
)
def test_audacity_tracks(tmp_path, track):
    make(tmp_path, "cut.wav", cut_TXT=track)
    assert found(tmp_path) == {"cut.wav": SPANS}


def test_a_folder_with_tracks_is_not_a_class(tmp_path):
    make(tmp_path, "monday/a.wav", "monday/b.wav", **{"monday/a_txt": "0\t1\tstable\n"})
    assert found(tmp_path) == {"monday/a.wav": [(0, 1, "stable")]}


@pytest.mark.parametrize(
    "table",
    [
        "file,label,start_s,end_s\nin/cut.wav,stable,0.5,1.25\nin/cut.wav,too fast,1.25,2\n",
        "\ufeffCuts, week 3\r\n\r\nFile;Label;Start (s);End (s);Note\r\nin\\cut.wav;stable;0,5;1,25\r\n;;;\r\n"
        "IN\\CUT.WAV; too fast ;1,25;2;loud\r\n",
        'END_S\tlabel\tfile\tstart_s\r1.25\t"stable"\t./in/cut.wav\t.5\r2\ttoo fast\tin/cut.wav\t1.25',
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    make(tmp_path, "in/cut.wav", "in/other.wav", Labels_CSV=table)
    assert found(tmp_path) == {"in/cut.wav": SPANS}


@given(
    st.lists(st.tuples(*[st.text('ab ,;"\t|é', min_size=1).map(str.strip).filter(bool)] * 2)), st.sampled_from(",;\t|")
)
def test_any_cells_survive_any_separator(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("file", "label"), *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.getvalue().encode())
    assert [(row["file"], row["label"]) for _, row in read_rows(path, ("file", "label"), ())] == rows


def test_groups_and_unlabelled_sound(tmp_path):
    make(tmp_path, "a.wav", "b.wav", labels_csv="file,label,start_s,end_s,group\na.wav,worn,1,2,Blade1\n")
    assert find_recordings(tmp_path)[0].group == "blade1"
    assert found(tmp_path, "idle") == {
        "a.wav": [(0, 1, "idle"), (1, 2, "worn"), (2, 3, "idle")],
        "b.wav": [(0, 3, "idle")],
    }


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({}, "has no labels"),
        ({"a_txt": "0\t9\tstable"}, r"a\.txt, line 1: .*past the end of a\.wav"),
        ({"a_txt": "2\t1\tstable"}, "does not end after it starts"),
        ({"a_txt": "0\t2\tstable\n1\t3\tworn"}, "line 2: 'worn' overlaps 'stable'"),
        ({"a_txt": "Sounded rough."}, "not a label track"),
        ({"a_txt": "0,5,1,5,stable"}, "not a label;"),
        ({"a_txt": "0\t1\t\x1b[31mstable"}, "control character"),
        ({"a_txt": "0\t1\t"}, "has no name"),
        ({"a_txt": "0\tnan\tstable"}, "'nan' is not a time"),
        ({"labels_csv": "a.wav,stable"}, "no header row"),
        ({"labels_csv": "file,label\nb.wav,stable"}, "line 2: there is no file"),
        ({"labels_csv": "file,label\na.wav,"}, "needs both"),
        ({"labels_csv": "file,label,start,end\na.wav,x,0,1"}, "did you mean 'start_s'"),
        ({"labels_csv": "file,label,start_s,end_s\na.wav,x,0,5,1,5"}, "more cells"),
        ({"labels_csv": "file,label,end_s\na.wav,x,0:02"}, "'0:02' is not a time"),
    ],
)
def test_a_mistake_is_named(tmp_path, texts, cause):
    make(tmp_path, "a.wav", **texts)
    with pytest.raises(InputError, match=cause):
        find_recordings(tmp_path)


def test_a_split_set_never_lends_its_test_folder_to_training(tmp_path):
    make(tmp_path, "Test/a.wav")
    with pytest.raises(InputError, match="no train folder"):
        choose_split(tmp_path, "train")
    make(tmp_path, "train/a.wav")
    assert [choose_split(tmp_path, split).name for split in ("train", "test")] == ["train", "Test"]


def test_normal_labels(tmp_path):
    default = ("stable", "idle")
    assert choose_normal(tmp_path, ["Stable", "chatter", "idle"], [], default) == ["Stable", "idle"]
    assert choose_normal(tmp_path, ["new", "worn"], ["NEW"], default) == ["new"]
    for labels, asked, cause in (
        (["new", "worn"], [], "--normal .*: new, worn"),
        (["new", "worn"], ["old"], "no label 'old'"),
        (["stable"], [], "only one class"),
        (["idle", "stable"], [], "nothing would alarm"),
    ):
        with pytest.raises(InputError, match=cause):
            choose_normal(tmp_path, labels, asked, default)
