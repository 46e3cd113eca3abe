"""A baseline as it is stored: JSON in gzip, whose checksum shows damage."""

import gzip
import hashlib
import io
import zlib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError, model_validator

from edge_app.core.baseline.observer import BANDS_HZ, KNOCK_EDGES_HZ, MIN_RATE_HZ, band_count
from edge_app.core.payloads import BaselineStatus
from firmware.manifest import Record
from hw.errors import InputError

SUFFIX = ".baseline"
MAX_STATES = 32
MAX_AXES = 8
MAX_ADDITIONS = 100
MAX_BYTES = 1 << 20
_GZIP_START = b"\x1f\x8b"

Decibels = Annotated[float, Field(ge=-300, le=300)]
Tolerance = Annotated[float, Field(ge=0.1, le=100)]


class NormalState(Record):
    """One way in which the machine runs: a Gaussian over the steady band levels, and its usual knocks."""

    centre_db: list[Decibels] = Field(min_length=band_count(MIN_RATE_HZ), max_length=len(BANDS_HZ))
    spread_db: list[Tolerance]  # of each band by itself
    axes_db: list[list[Decibels]] = Field(max_length=MAX_AXES)  # how bands vary together, as with load
    hump_db: Tolerance  # the spread allowed for any broad hump in the spectrum
    fine_limit: Tolerance
    broad_limit: Tolerance
    knock_db: list[Decibels] = Field(min_length=1, max_length=len(KNOCK_EDGES_HZ) - 1)
    has_clatter: bool  # louder knocks came and went
    heard_s: float = Field(gt=0)
    addition: str | None = Field(default=None, max_length=64)  # the id of the one that brought it

    @model_validator(mode="after")
    def _has_one_width(self) -> "NormalState":
        if any(len(row) != len(self.centre_db) for row in (self.spread_db, *self.axes_db)):
            raise ValueError("its lists differ in length")
        return self


class Addition(Record):
    """Sound that a person has added since the learning, and that can be taken out again."""

    id: str = Field(max_length=64)  # the alarm's, if it was added from one
    by: str = Field(max_length=256)
    time: str = Field(max_length=64)


class Baseline(Record):
    """What one sensor, in one place, has learnt as normal."""

    format_version: Literal[1] = 1
    is_confirmed: bool  # by a person. One that a monitor has learnt by itself raises no alarm
    by: str = Field(max_length=256)
    time: str = Field(max_length=64)
    states: list[NormalState] = Field(min_length=1, max_length=MAX_STATES)
    additions: list[Addition] = Field(default=[], max_length=MAX_ADDITIONS)  # the oldest first

    @property
    def status(self) -> BaselineStatus:
        return "confirmed" if self.is_confirmed else "provisional"

    @property
    def heard_s(self) -> float:
        return sum(state.heard_s for state in self.states)

    @property
    def bands(self) -> int:
        """How many all of its states have."""
        return min(len(state.centre_db) for state in self.states)

    @property
    def top_hz(self) -> float:
        return float(BANDS_HZ[self.bands - 1])

    @cached_property
    def version(self) -> str:
        """It changes with any change of the baseline."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]

    def changed(self, **changes: object) -> "Baseline":
        return Baseline.model_validate({name: getattr(self, name) for name in Baseline.model_fields} | changes)

    def to_bytes(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), mtime=0)


def parse_baseline(content: bytes, name: object) -> Baseline:
    if not content.startswith(_GZIP_START):
        raise InputError(f"{name}: is no baseline; make one with `edgewarden learn`")
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{name}: is larger than any baseline")
        return Baseline.model_validate_json(text)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: is damaged; use a copy, or learn again") from error
    except ValidationError as error:
        if any(mistake["loc"] == ("format_version",) for mistake in error.errors()):
            raise InputError(f"{name}: is from a newer Edgewarden; upgrade this one") from error
        raise InputError(f"{name}: is no baseline, or is damaged; use a copy, or learn again") from error


def read_baseline(path: Path) -> Baseline:
    with path.open("rb") as file:
        return parse_baseline(file.read(MAX_BYTES), path)


def is_baseline_file(path: Path) -> bool:
    """Where a command takes either a baseline or a bundle."""
    return starts_like_baseline(path) or path.suffix.lower() == SUFFIX


def starts_like_baseline(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP_START)) == _GZIP_START
