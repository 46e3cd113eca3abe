"""manifest.json: all that a device needs to know about a model."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

FORMAT_VERSIONS = (1, 2)  # that can be read; 2 added NO_MACHINE and normal_for_s
Q15_ONE = 1 << 15
UNUSUAL = "unusual"  # the only fault of a model that has learnt from normal input alone
NO_MACHINE = "no_machine"  # a normal label that training adds: talk, clatter or room noise, and no machine


class Record(BaseModel):
    """Stored or user-written settings: fixed once read, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AlarmRule(Record):
    """How scores are smoothed, and the thresholds and times at which an alarm rises and clears."""

    alpha_q15: int = Field(ge=1, le=Q15_ONE)  # the EWMA's weight on the newest score
    on_q15: int = Field(ge=1, lt=Q15_ONE)
    off_q15: int = Field(ge=1)
    hold_ms: int = Field(ge=0, le=1000)  # time below the off-threshold before an alarm clears
    confirm_ms: int = Field(default=0, ge=0, le=60_000)  # time at the on-threshold before an alarm rises

    @model_validator(mode="after")
    def _has_hysteresis(self) -> "AlarmRule":
        if self.off_q15 >= self.on_q15:
            raise ValueError("off_q15 must be below on_q15")
        return self


class Gaussian(Record):
    """A Gaussian over the statistics that the input check takes."""

    centre: list[float] = Field(min_length=1, max_length=64)
    whitening: list[list[float]]

    @model_validator(mode="after")
    def _is_square(self) -> "Gaussian":
        size = len(self.centre)
        if len(self.whitening) != size or any(len(row) != size for row in self.whitening):
            raise ValueError("whitening does not match the centre")
        return self


class InputProfile(Record):
    """What a label's training input was like."""

    own: Gaussian
    limit: float = Field(gt=0)  # of the distance from it
    other: Gaussian | None = None  # of input in general
    lead_limit: float = 0.0  # how much nearer to that an input may lie
    usual_flaws: list[str] = []  # which the training input had too, and which so mean nothing


class Manifest(Record):
    """Describes a model: its labels, its front end, its alarm rule and its measured figures."""

    format_version: Literal[1, 2] = 2
    model_version: str
    application: str
    data: Literal["real", "simulated"]
    labels: list[str] = Field(min_length=1)
    normal: list[str]  # a detector needs none: what is normal gets no box
    normal_for_s: dict[str, PositiveFloat] = {}  # the limit of each normal label that is normal only for a while
    front_end: dict[str, Any]  # checked by the application
    hop_ms: float = Field(gt=0)
    alarm_rule: AlarmRule
    familiar: dict[str, InputProfile] = {}  # by label; a detector has one for all its pictures
    figures: dict[str, Any] = {}
    sha256: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_a_fault(self) -> "Manifest":
        if not set(self.normal) < set(self.labels):
            raise ValueError("normal must name only labels, and not all of them")
        if not set(self.normal_for_s) <= set(self.normal):
            raise ValueError("normal_for_s must name only normal labels")
        return self

    @property
    def faults(self) -> list[str]:
        return [label for label in self.labels if label not in self.normal]

    @property
    def lasting_normal(self) -> list[str]:
        """The recorded labels that are normal for any length of time."""
        return [label for label in self.normal if label != NO_MACHINE and label not in self.normal_for_s]
