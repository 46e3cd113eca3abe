"""The rules for a label's name, for the device and for training alike.

They are checked where a name is first given. A manifest is not checked, so an older bundle opens whatever its labels.
"""

import re
import unicodedata

MAX_LABEL_CHARACTERS = 64
LABEL_PATTERN = r"^[^\x00-\x1f\x7f-\x9f]+$"  # of any length, since an older model's label may exceed the limit
_FOLDER_NAME = re.compile(r"\w([\w +()-]*[\w)])?")
_SPLIT_FOLDERS = ("train", "test")


def label_key(label: str) -> str:
    """What all spellings of a label share. Case, spacing and the encoding of accents make no difference."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def is_idle(label: str) -> bool:
    """Whether it is the label for a machine that is switched on and not at work."""
    return label_key(label) == "idle"


def label_problem(label: str) -> str | None:
    """Why no model can have this label, or None. Every label has to fit into events, marks and commands."""
    if label and not re.fullmatch(LABEL_PATTERN, label):
        return f"the label {label[:80]!r} holds a control character; retype it"
    return None


def new_label_problem(label: str) -> str | None:
    """Why a new class cannot have this name, or None."""
    if not 1 <= len(label) <= MAX_LABEL_CHARACTERS:
        return f"the label {label[:80]!r} must have 1 to {MAX_LABEL_CHARACTERS} characters; rename it"
    return label_problem(label)


def folder_label_problem(label: str) -> str | None:
    """Why recordings cannot be stored in a folder that is named after this label, or None."""
    if label_key(label) in _SPLIT_FOLDERS:
        return f"{label!r} cannot be a label, since that folder would be taken for a split"
    if not _FOLDER_NAME.fullmatch(label):
        return f"{label!r} cannot be a label; use letters, digits, spaces, _ and -"
    return new_label_problem(label)
