"""The messages between the real-time process and the service process."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_app.core.alarm_memory import Memory
from edge_app.core.baseline.observer import Observations
from edge_app.core.baseline.record import Baseline
from edge_app.core.commands import MonitorCommand
from edge_app.core.dial import Dial
from edge_app.core.events import Evidence, View
from edge_app.core.payloads import EventPayload, JsonObject, MetricsPayload, Reply, StatePayload, UpdateOutcome
from edge_app.core.score_levels import Scores
from firmware.bundle import Bundle
from hw.source import Block

STATE_VALID_S = 5.0
METRICS_PERIOD_S = 5.0

# From the real-time process


@dataclass(frozen=True)
class EventReport:
    """An event, with the alarm state that has to be stored before anyone hears of it."""

    monitor: str
    event: EventPayload
    memory: Memory


@dataclass(frozen=True)
class MemoryReport:
    """An alarm state that has changed without an event, as that of a flickering alarm does."""

    monitor: str
    memory: Memory
    model: str


@dataclass(frozen=True)
class LearningReport:
    """A learning has ended. The service makes the baseline, stores it and sends it back."""

    monitor: str
    id: str
    by: str | None  # None for a provisional baseline
    adds: bool
    observations: Observations | None
    remarks: list[str]  # without observations, why there are none


@dataclass(frozen=True)
class StretchReport:
    """The statistics behind an `unusual` alarm so far, in case a person says that it is normal."""

    monitor: str
    alarm_id: str
    observations: Observations
    is_to_be_stored: bool


@dataclass(frozen=True)
class TuneReport:
    """A monitor's new dial, to be stored. It comes before the event that tells of it."""

    monitor: str
    dial: Dial


@dataclass(frozen=True)
class ScoresReport:
    """A monitor's scores since the last such report, at Unix times."""

    monitor: str
    scores: Scores


@dataclass(frozen=True)
class StateReport:
    """A monitor's state: at each change, and every second."""

    monitor: str
    state: StatePayload


@dataclass(frozen=True)
class MetricsReport:
    """A monitor's counters, and its step times since the last such report."""

    monitor: str
    metrics: MetricsPayload


@dataclass(frozen=True)
class PinReport:
    """An output pin has changed."""

    pin: str
    is_high: bool


@dataclass(frozen=True)
class InputSample:
    """One block as the sensor gives it, on which a new model's front end can be tried."""

    monitor: str
    block: Block


@dataclass(frozen=True)
class EvidenceReport:
    """The input behind an alarm, to be saved."""

    monitor: str
    evidence_id: str
    evidence: Evidence
    with_sound: bool


@dataclass(frozen=True)
class ReplyReport:
    """The answer to a command. It follows the events that the command has caused."""

    reply: Reply


@dataclass(frozen=True)
class ViewReport:
    """The newest input and what was found in it, while someone has the console open."""

    monitor: str
    view: View
    findings: JsonObject


@dataclass(frozen=True)
class BlocksReport:
    """Raw input, while someone records."""

    monitor: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class UnfitModel:
    """A model could not be loaded, or failed on the live input before it took over."""

    monitor: str
    model: str
    cause: str


@dataclass(frozen=True)
class FatalError:
    """Why the real-time process ends."""

    error: Exception


@dataclass(frozen=True)
class Heartbeat:
    """Each process sends one twice a second, so that the other notices a stall."""


Report = (
    EventReport
    | MemoryReport
    | LearningReport
    | StretchReport
    | TuneReport
    | ScoresReport
    | StateReport
    | MetricsReport
    | PinReport
    | InputSample
    | EvidenceReport
    | ReplyReport
    | ViewReport
    | BlocksReport
    | UnfitModel
    | FatalError
    | Heartbeat
)

# To the real-time process


@dataclass(frozen=True)
class ModelUpdate:
    """Another model for a monitor."""

    monitor: str
    bundle: Bundle
    outcome: UpdateOutcome  # "switched" to a new model, or an earlier one "restored"
    threads: int | None = None  # as its dry run chose


@dataclass(frozen=True)
class BaselineUpdate:
    """The service's answer to a learning, or another change of a monitor's baseline."""

    monitor: str
    baseline: Baseline | None


@dataclass(frozen=True)
class HealthFlag:
    """A trouble of the service's has begun or ended. The monitor's health and the fault pin show it."""

    monitor: str
    cause: str
    holds: bool


@dataclass(frozen=True)
class StreamRequest:
    """What of a monitor's live feed the service wants."""

    monitor: str
    view: bool = False
    input: bool = False


@dataclass(frozen=True)
class FaultPinSet:
    """The service has set the fault pin itself, since it heard nothing for too long."""


@dataclass(frozen=True)
class Stop:
    """Asks the real-time process to end."""


Request = MonitorCommand | ModelUpdate | BaselineUpdate | HealthFlag | StreamRequest | FaultPinSet | Heartbeat | Stop
