"""The JSON objects that a monitor publishes. The schemas in the manual are generated from these types."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field
from typing_extensions import NotRequired, TypedDict

Json: TypeAlias = "str | int | float | bool | Sequence[Json] | Mapping[str, Json] | None"
JsonObject: TypeAlias = Mapping[str, Json]

HealthStatus = Literal["failure", "check", "out_of_spec", "maintenance", "ok"]
AlarmState = Literal["normal", "unacknowledged", "acknowledged", "returned", "latched", "shelved"]
AlarmSummary = Literal["normal", "active", "suppressed", "standby", "unknown"]
UpdateOutcome = Literal["switched", "passed", "reverted", "restored", "fell_back"]
Verdict = Literal["right", "wrong"]
BaselineStatus = Literal["none", "provisional", "confirmed"]
Priority = Literal["low", "medium", "high"]

Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
UtcTime = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")]
Score = Annotated[float, Field(ge=0, le=1)]


class Timestamp(TypedDict):
    """When a message was made."""

    time: UtcTime
    time_trusted: Annotated[
        bool, Field(description="False until the clock is synchronized, and for a minute after it jumps.")
    ]
    uptime_s: Annotated[float, Field(description="The monotonic clock, which starts again at each boot.")]


class ExpiringTimestamp(Timestamp):
    """When a message was made, and when to stop believing it."""

    valid_s: Annotated[float, Field(description="It is stale if no newer one has come this long after it arrived.")]
    expires: UtcTime


class SensorRanking(TypedDict, total=False):
    """Which of a device's sensors hear a fault, where the application can compare them."""

    best_sensor: str
    heard_db: dict[str, float]


class DialSetting(TypedDict):
    """How readily a monitor alarms."""

    sensitivity: Annotated[int, Field(description="From 1, the calmest, to 9. 5 is the model's own rule.")]
    confirm_ms: Annotated[int | None, Field(description="Null leaves it to the model and the sensitivity.")]


class ChangedBand(TypedDict):
    """A range of frequencies in which the sound differs from the baseline."""

    kind: Literal["steady", "knocking"]
    from_hz: int
    to_hz: int
    change_db: Annotated[float, Field(description="Above 0 if it is louder.")]


class EventPayload(Timestamp, SensorRanking):
    """Something that has happened. An application may add kinds and fields of its own."""

    id: Annotated[Id, Field(description="Stays the same when the event is sent again.")]
    kind: str
    at_s: Annotated[float, Field(description="Position in the input of the newest sample used.")]
    message: str
    device: str
    monitor: str
    model: str
    location: NotRequired[Annotated[str, Field(description="As device.toml gives it.")]]
    label: NotRequired[str]
    priority: NotRequired[Annotated[Priority, Field(description="Of an alarm, and of the events that concern one.")]]
    confidence: NotRequired[Score]
    status: NotRequired[HealthStatus]
    cause: NotRequired[str]
    outcome: NotRequired[Annotated[UpdateOutcome, Field(description="Of an update.")]]
    alarm_id: NotRequired[Annotated[Id, Field(description="The id of the alarm event that announced the onset.")]]
    alarm_ids: NotRequired[
        Annotated[list[str], Field(description="Every onset that a clear or an ack concerns, the oldest first.")]
    ]
    duration_s: NotRequired[
        Annotated[float, Field(ge=0, description="Of a clear: from the onset in alarm_id to the end.")]
    ]
    event: NotRequired[Annotated[str, Field(description="The alarm that a mark is for.")]]
    verdict: NotRequired[Verdict]
    by: NotRequired[str | None]
    seconds: NotRequired[float]
    shelved: NotRequired[bool]
    evidence: NotRequired[Annotated[Id | None, Field(description="What to ask the device for; null if it kept none.")]]
    lost: NotRequired[dict[str, int]]
    baseline: NotRequired[Annotated[str, Field(description="The version of the baseline that it concerns.")]]
    distance: NotRequired[Annotated[float, Field(description="From the baseline, where 1 is the default limit.")]]
    changed_bands: NotRequired[Annotated[list[ChangedBand], Field(description="The most telling first.")]]
    grown_db: NotRequired[Annotated[float, Field(description="Of a worse: since the alarm.")]]
    sensitivity: NotRequired[Annotated[int, Field(description="Of a tune: the new setting.")]]
    confirm_ms: NotRequired[Annotated[int | None, Field(description="Of a tune: the new setting.")]]
    before: NotRequired[Annotated[DialSetting, Field(description="Of a tune: the earlier settings.")]]


class MonitorState(TypedDict):
    """What a monitor makes of the machine and of its own health now."""

    label: str
    confidence: Score | None
    alarm: AlarmSummary
    alarm_state: AlarmState
    alarm_id: Annotated[
        str | None, Field(description="Of the newest alarm that is active, or waits to be acknowledged.")
    ]
    acknowledged_by: str | None
    acknowledged_at: UtcTime | None
    at_rest: Annotated[bool, Field(description="The machine's own sound is gone, or it is idle.")]
    suppressed: bool
    standby: bool
    health: HealthStatus
    cause: str | None
    baseline: NotRequired[Annotated[BaselineStatus, Field(description="Only a monitor of sound can have one.")]]
    priority: NotRequired[Annotated[Priority, Field(description="Of the alarm that is active.")]]
    learning_left_s: NotRequired[Annotated[int, Field(description="Of a learning that a person has started.")]]
    location: NotRequired[Annotated[str | None, Field(description="As device.toml gives it.")]]
    sensitivity: NotRequired[Annotated[int, Field(description="From 1, the calmest, to 9. 5 is the model's own rule.")]]
    confirm_ms: NotRequired[Annotated[int | None, Field(description="Null unless it has been set.")]]


class StatePayload(MonitorState, SensorRanking, ExpiringTimestamp):
    """A monitor's state as it is published."""

    model: str


class StepTimes(TypedDict):
    """Percentiles of the time from new input to the pin, in milliseconds."""

    p50: float
    p99: float
    p99_9: float
    max: float


class Counters(TypedDict):
    """What a monitor has counted since the device started."""

    steps: Annotated[int, Field(description="Inputs that were timed, with a decision or without.")]
    decisions: Annotated[int, Field(description="Windows that the model has judged, or without one the baseline.")]
    missed_deadlines: Annotated[int, Field(description="Steps over 35 ms.")]
    overruns: Annotated[int, Field(description="Breaks in the input.")]
    catch_ups: Annotated[int, Field(description="Times that decisions were skipped to keep up.")]
    dropped_frames: Annotated[int, Field(description="Frames that were passed over for a newer one.")]


class Trends(TypedDict, total=False):
    """What a monitor has found since its last metrics. Each is null where there was nothing to measure."""

    fault_score: Annotated[Score | None, Field(description="The highest that the alarm rule was given.")]
    distance: Annotated[float | None, Field(description="From the baseline: the median. 1 is the default limit.")]
    heard_db: Annotated[float | None, Field(description="How far the sound has risen above normal: the median.")]


class MetricsPayload(Timestamp, Counters, Trends):
    """How well a monitor keeps up, and its trends."""

    step_ms: StepTimes | None
    level_db: float | None
    threads: Annotated[int, Field(description="For inference.")]
    hop_ms: Annotated[float, Field(description="Between decisions. Nominal where the sensor sets the pace.")]
    lost_events: Annotated[int, Field(description="Events that did not reach the service process.")]


class FileInfo(TypedDict):
    """A file of evidence."""

    size_bytes: int
    sha256: str


class DialReport(DialSetting):
    """A monitor's settings, and what they mean for its model."""

    configured: Annotated[DialSetting, Field(description="Those of device.toml, to which a reset goes back.")]
    max_confirm_ms: Annotated[int, Field(description="0 where a confirmation has no meaning.")]
    threshold: Annotated[Score | None, Field(description="The score that an alarm needs. Null without a model.")]
    confirmation_ms: Annotated[int | None, Field(description="For how long it needs that score.")]


class DialPreview(DialSetting):
    """What a setting would have done to a monitor's scores of the last day."""

    hours: Annotated[float, Field(description="How much the scores cover.")]
    alarms: int
    times: Annotated[list[UtcTime], Field(description="Of the latest 20 of those alarms, the oldest first.")]
    by_sensitivity: Annotated[list[int], Field(description="The alarms at 1 to 9, with the same confirm_ms.")]


class AdditionReport(TypedDict):
    """Sound that was added to a baseline, and can be taken out again."""

    id: Annotated[str, Field(description="The alarm's id, if it was added from one.")]
    by: str
    time: str


class LearningOutcome(TypedDict):
    """How a learning that a person started has ended."""

    id: str
    ok: bool
    message: str


class BaselineReport(TypedDict):
    """A monitor's baseline. Without one, it has only `status` and `last_learning`."""

    status: BaselineStatus
    last_learning: LearningOutcome | None
    version: NotRequired[str]
    by: NotRequired[str]
    time: NotRequired[str]
    heard_s: NotRequired[float]
    states: NotRequired[Annotated[int, Field(description="How many operating states it holds.")]]
    top_hz: NotRequired[float]
    additions: NotRequired[Annotated[list[AdditionReport], Field(description="The latest 10, the oldest first.")]]
    learning_left_s: NotRequired[int]


class ReplyFields(TypedDict, total=False):
    """What a reply may tell, depending on the command."""

    monitors: list[str]
    seconds: Annotated[dict[str, float], Field(description="What each monitor has granted.")]
    event: Annotated[str, Field(description="The alarm that was marked.")]
    alarm_id: Annotated[str, Field(description="Of the alarm that was marked.")]
    evidence: Annotated[
        str | None, Field(description="Of that alarm, or where a recording or an exported baseline is.")
    ]
    warning: Annotated[str, Field(description="Why a mark teaches nothing, or does not quiet its alarm.")]
    marked: Annotated[list[str], Field(description="Evidence that has a mark.")]
    more: Annotated[bool, Field(description="Whether `marks` has more, from a later `offset`.")]
    files: Annotated[dict[str, FileInfo], Field(description="By name.")]
    baselines: Annotated[dict[str, BaselineReport], Field(description="By monitor.")]
    learning: Annotated[str, Field(description="The id that its outcome will have in `last_learning`.")]
    dials: Annotated[dict[str, DialReport], Field(description="By monitor.")]
    previews: Annotated[dict[str, DialPreview], Field(description="By monitor.")]


class Reply(ReplyFields):
    """The answer to a command."""

    id: str | None
    ok: bool
    error: NotRequired[str]
