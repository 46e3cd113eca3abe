"""What the monitor asks of an application, whatever its sensor."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from edge_app.core.dial import DEFAULT_DIAL, Dial, DialLimits
from edge_app.core.events import Event, Evidence, View
from edge_app.core.ewma import Q15
from edge_app.core.input_check import InputStats
from edge_app.core.payloads import JsonObject
from edge_app.core.presence import MotionPresence, Presence
from edge_app.core.site import Site
from firmware.manifest import AlarmRule, Manifest
from hw.errors import InputError
from hw.source import Block, Source
from hw.source_url import SourceUrl

Features = NDArray[Any]  # float32, or int8 where the front end can quantize as it goes


class Window(NamedTuple):
    """The input for one decision."""

    at_s: float  # position in the input of the newest sample used
    features: Features | None  # None when there is nothing for the model
    cause: str = ""  # why there is nothing, as a cause of ill health; empty if nothing is due
    scene: Any = None  # what the judge needs besides the scores. With one, it gets even a window without features


class FoundRecording(NamedTuple):
    """A file, or several that belong together, to be replayed from a fresh start."""

    path: Path
    open: Callable[[], Source[Block]]


class FrontEnd(Protocol):
    """Turns a source's blocks into windows for the model."""

    @property
    def level_db(self) -> float:
        """The newest input's level, against full scale."""

    def push(self, block: Any) -> list[Window]:
        """Take the next block from the source. Raises InputError if the model cannot use such input."""

    def input_stats(self, window: Window) -> InputStats | None:
        """Statistics of the raw input behind a window of the newest block, for the input check."""
        return None

    def watch_motion(self, is_wanted: bool) -> bool:
        """Whether a camera sees the machine run. That is costly, so it looks only for as long as it is wanted."""
        return False

    def evidence(self, at_s: float) -> Evidence | None:
        """The input around an alarm that brought no evidence of its own."""
        return None

    def long_evidence(self, at_s: float) -> Evidence | None:
        """The same from as far back as a departure from the baseline may have begun."""
        return self.evidence(at_s)

    def view(self) -> View | None:
        """The newest input, for the console. None if nothing has come since the last call."""
        return None


class Judge(Protocol):
    """Turns a model's successive scores into faults found. The annunciator decides whether an alarm is active."""

    faults: list[str]  # every label that an alarm may have
    found: list[str]  # those that it finds now, the most pressing first
    counts_items: bool  # each alarm event is about an item of its own, not about a condition that may flicker
    settle_s: float  # how long it must judge before finding nothing shows that an earlier alarm is over
    fault_noun: str = "fault"  # what messages call one
    is_amid_job: bool = False  # it has begun something that another model could not finish, such as a workpiece
    is_tunable: bool = False  # it follows `tune`. If not, its monitor refuses all but the default dial.

    @property
    def is_quiet(self) -> bool:
        """Whether it finds nothing, and suspects nothing."""
        return not self.found

    @property
    def active_pins(self) -> tuple[str, ...]:
        """The keys of those of the application's own output pins that are active."""
        return ()

    @property
    def likeliest(self) -> str:
        """The label of the newest input, confirmed or not."""
        return self.leader()[0]

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        """Take a window's scores. Returns the events about items; a condition needs none."""

    def note(self, window: Window) -> list[Event]:
        """Take a window that has a scene and no features."""
        return []

    def restart(self) -> None:
        """Forget a condition, so that it has to be confirmed anew. Items are followed as before."""
        return

    def tune(self, rule: AlarmRule) -> None:
        """Use these thresholds and this confirmation time from now on, and forget nothing."""
        return

    def alarms(self, at_s: float) -> list[Event]:
        """The events that would announce what it finds now."""

    def leader(self) -> tuple[str, float | None]:
        """The fault that it finds, or else the likeliest label, with its smoothed score."""

    def view(self) -> JsonObject:
        """What the console draws over the input."""
        return {}

    def label_scores_q15(self, scores_q15: Q15) -> Q15:
        """The model's output as one score for each of its labels, for `replay`."""
        return scores_q15

    def smoothed_score_q15(self) -> tuple[str, int] | None:
        """For `replay`: the leading fault, and the score that the alarm rule has just compared with its thresholds.

        None if each decision is judged alone, by the sum of its faults' scores.
        """
        return None

    def item_scores_q15(self) -> Mapping[int, int] | None:
        """For previews: by a number of its own, the score of each item that the newest window could have alarmed for.

        None if it judges a condition.
        """
        return None

    def strength_db(self, label: str, rise_db: float | None) -> float | None:
        """How well the sensor hears this fault now, where sensors can be compared. None if it does not.

        `rise_db` is how far its sound lies above the baseline, or above the earlier background, if either is known.
        """
        return None

    def end_of_job(self, at_s: float) -> Block | None:
        """A block that breaks off the job under way, if there is one, for a reset or a shutdown."""
        return None


class Application(Protocol):
    """An application, set up with one bundle's front-end settings."""

    starts_within_s: float  # how long the first decision may take
    suppress_limit_s: float = 0.0  # unless the site sets it; 0 allows no suppression
    dial_limits: DialLimits = DialLimits()
    has_baseline: bool = False  # its blocks are sound, from which a monitor can learn one
    keeps_sound: bool = False  # as evidence, unless the site says otherwise; a microphone hears people
    evidence_after_s: float = 1.5  # how much of the input after an alarm its evidence waits for
    is_always_at_work: bool = False  # unless it was taught an idle label, so that rest means a sensor's trouble
    # Whether a newer window stands in for an older one. If not, as where the plant starts and ends each inspection,
    # every window is judged: none is skipped to catch up, and neither standby nor suppression holds its alarms back.
    is_continuous: bool = True

    def __init__(self, settings: Mapping[str, Any]) -> None: ...

    @property
    def hop_s(self) -> float:
        """The time between decisions."""

    def coarser(self) -> "Application | None":
        """The same with twice the hop, for a board that cannot keep up. None if it has no longer hop."""
        return None

    def front_end(self, site: Site) -> FrontEnd: ...

    def judge(self, manifest: Manifest, site: Site) -> Judge:
        """Raises InputError if the site's settings do not suit the model."""

    def presence(self, manifest: Manifest, front_end: FrontEnd) -> Presence:
        return MotionPresence(front_end.watch_motion)

    def features(self, raw: Any) -> Features:
        """The model's inputs for a batch of raw windows: what the front end gives, without streaming."""

    def as_blocks(self, raw: NDArray[Any]) -> Sequence[Block]:
        """Raw windows as a source would deliver them, a hop at a time."""

    def open_recording(self, path: Path, site: Site) -> Source[Block]:
        """A recording, to be read at full speed."""

    def open_array(self, values: Any, rate_hz: float | None) -> Source[Block]:
        """A recording that is in memory, for the Python API. Raises InputError if it has the wrong form."""
        raise InputError("this model replays only files; give a path")

    def find_recordings(self, folder: Path, files: Sequence[Path], site: Site) -> list[FoundRecording]:
        """What to replay of a folder. `files` are all that lie below it, in order."""
        return [self.recording_at(folder, site)]

    def recording_at(self, path: Path, site: Site) -> FoundRecording:
        return FoundRecording(path, lambda: self.open_recording(path, site))

    def open_source(self, url: SourceUrl, site: Site, start_s: float) -> Source[Block]:
        """A live source whose positions count on from `start_s`."""


def hops_ms(application: Application) -> list[float]:
    """Its own hop, and each longer one that it can have."""
    coarser = application.coarser()
    longer = hops_ms(coarser) if coarser else []
    return [round(1000 * application.hop_s, 3), *longer]


def check_dial(dial: Dial, application: Application, judge: Judge) -> None:
    """Raises InputError if such a model cannot follow it."""
    if dial != DEFAULT_DIAL and not judge.is_tunable:
        raise InputError("its application takes no sensitivity and no confirm_ms")
    dial.check(application.dial_limits)


def allowed_suppression_s(application: Application, site: Site) -> float:
    return application.suppress_limit_s if site.suppress_limit_s is None else site.suppress_limit_s
