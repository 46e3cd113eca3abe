"""The few settings that it takes to show a fault, read from a device.toml that may hold any mistake."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

import tomli

from hw.gpio import Driver, level_of

_KEYS = ("state_dir", "driver", "fault_pin", "active_low")
_LIKENESS = 0.8  # of a misspelt word to the right one
_QUOTED = r"""["'\u201c\u201d]([^"'\u201c\u201d\n]*)["'\u201c\u201d]"""
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*""")
# A word before an equals sign, or one that begins a line and lacks it
_KEY = re.compile(r"""([\w-]+(?=["']?[ \t]*=)|^[ \t]*[\w-]+(?=[ \t:]*["'\[]))(?:["']?[ \t]*=)?""", re.MULTILINE)


class Essentials(NamedTuple):
    """What it takes to claim the state folder and the fault pin. Each is None where the file leaves it in doubt."""

    state_dir: Path | None
    driver: Driver | None
    fault_pin: str | None
    fault_is_high: bool | None


def read_essentials(path: Path) -> Essentials:
    try:
        text = path.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError:
        return Essentials(None, None, None, None)
    is_cut_short = False
    try:
        settings = list(_parsed_settings(tomli.loads(text)))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        settings = list(_scanned_settings(text))
        is_cut_short = "end of document" in str(error)
    values: dict[str, list[str]] = {}
    for key, words in settings:
        values.setdefault(_closest(key, _KEYS) or "", []).extend(words)
    driver: Any = _closest(_only(values.get("driver", ["gpiod"])) or "", get_args(Driver))
    fault_pin = _only(values.get("fault_pin", []))
    state_dir = None
    with suppress(RuntimeError):  # from ~nobody
        if folder := _only(values.get("state_dir", [])):
            state_dir = path.absolute().parent / Path(folder).expanduser()
    is_high = _is_active_high(fault_pin, values)
    # However the scan took it, a second mention may be in active_low. So may what has been cut off.
    mentions = re.findall(rf"(?<![\w.-]){re.escape(fault_pin or '')}(?![\w.-])", _without_comments(text))
    if is_high and (len(mentions) != 1 or is_cut_short):
        is_high = None
    return Essentials(state_dir, driver, fault_pin, is_high)


def _is_active_high(pin: str | None, values: Mapping[str, list[str]]) -> bool | None:
    """The wrong level would show a healthy device, while a pin that is left alone shows what a dead board does."""
    active_low = values.get("active_low", [])
    others = values.get("", [])
    if not level_of(pin or "", True, active_low):
        return False
    names_a_stray = any(each not in others for each in active_low)
    is_named_again = pin in others or len(values.get("fault_pin", ())) > 1
    return None if names_a_stray or is_named_again else True


def _parsed_settings(table: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each key with its texts, in whatever table it stands."""
    for key, value in table.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and key == "label_pins":  # its keys are the user's own words
                yield key, list(map(str, item.values()))
            elif isinstance(item, dict):
                yield from _parsed_settings(item)
            else:
                yield key, [str(item)]


def _scanned_settings(text: str) -> Iterator[tuple[str, list[str]]]:
    """The same from what is not TOML: a quote, a bracket or an equals sign may be missing."""
    _, *parts = _KEY.split(_without_comments(text))
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        yield key.strip(), re.findall(_QUOTED, value) or re.findall(r"[\w./~-]+", value.partition("\n")[0])


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", text)


def _closest(word: str, words: tuple[str, ...]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), words, 1, _LIKENESS)), None)


def _only(words: list[str]) -> str | None:
    return words[0] if len(set(words)) == 1 else None
