"""The rules for a label's name."""

import pytest

from firmware.labels import folder_label_problem, is_idle, label_key, label_problem, new_label_problem


def test_case_spacing_and_accents_make_no_other_label():
    assert label_key(" Fuite  l\u00e9g\u00e8re") == label_key("FUITE le\u0301ge\u0300re") != label_key("fuite legere")
    assert is_idle("Idle ")
    assert not is_idle("idler")


@pytest.mark.parametrize(
    ("label", "may_exist", "may_be_new", "may_be_folder"),
    [
        ("water wall (2)", True, True, True),
        ("x" * 64, True, True, True),
        ("x" * 65, True, False, False),
        ("on/off", True, True, False),
        ("Test", True, True, False),
        ("leak\n", False, False, False),
        ("\x9bleak", False, False, False),
    ],
)
def test_each_rule_is_stricter_than_the_last(label, may_exist, may_be_new, may_be_folder):
    allowed = [rule(label) is None for rule in (label_problem, new_label_problem, folder_label_problem)]
    assert allowed == [may_exist, may_be_new, may_be_folder]
