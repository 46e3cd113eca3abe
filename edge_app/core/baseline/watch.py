"""Follows one sensor's sound against its baseline. It finds departures and trends, and keeps no alarm."""

from collections import deque
from typing import NamedTuple, cast

from edge_app.core.baseline.changes import Comparison
from edge_app.core.baseline.coasting import Coasting
from edge_app.core.baseline.confirmation import Confirmation
from edge_app.core.baseline.diagnosis import SENSOR_FINDINGS, Diagnoser, Diagnosis, Finding
from edge_app.core.baseline.distrust import Distrust
from edge_app.core.baseline.excuses import FRESH_AFTER_OBSERVATIONS, Excuses
from edge_app.core.baseline.grouping import MIN_OBSERVATIONS
from edge_app.core.baseline.observer import Levels, Observation, Observations, total_db
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.situation import Situation
from edge_app.core.baseline.trends import Background, Drift, Growth, heard_db
from edge_app.core.dial import DEFAULT_DIAL, Dial
from edge_app.core.events import Event
from edge_app.core.payloads import BaselineStatus, Json, JsonObject
from edge_app.core.presence import Activity
from firmware.manifest import UNUSUAL

_ADVICE = "Go and listen. If all is well, say that this is normal."
_LASTING_OBSERVATIONS = 6
_STRETCH_OBSERVATIONS = 120
_PATIENT_S = 5.0
_SUSPECTED_SCORE = 0.5
_SUSPECTED_WEIGHT = 1.3
_PROVISIONAL_DIAL = Dial(confirm_ms=10_000)
_CLEAR_DISTANCE = 10.0
_NEAR_DISTANCE = 5.0


class Observed(NamedTuple):
    """One observation, and what came of it."""

    observation: Observation
    situation: Situation
    finding: Finding | None  # None without a baseline, and where the input cannot be judged
    distance: float | None  # None then too, and while the machine is at rest
    alarm_distance: float  # as far as it counts towards an `unusual` alarm


class BaselineWatch:
    """It outlives any model. Without a baseline, it only follows how far a fault rises above the background."""

    def __init__(self, baseline: Baseline | None, dial: Dial, standing: list[str]) -> None:
        """`standing` has the labels of an alarm from before a restart."""
        self.baseline: Baseline | None = None
        self.newest: Observed | None = None
        self.announced: Comparison | None = None  # at the newest alarm
        self._stretch: deque[Observation] = deque(maxlen=_STRETCH_OBSERVATIONS)
        self._unusual = Confirmation(dial)
        self._background = Background()
        self._growth: Growth | None = None
        self._coasting = Coasting()
        self._excuses = Excuses()
        self._alarmed = 0  # observations since a named fault's alarm
        self._departed = _LASTING_OBSERVATIONS if standing else 0  # observations in a row
        self._sensor = Confirmation(DEFAULT_DIAL)
        self._sensor_cause = ""
        self.use(baseline)
        self._unusual.is_active = self.raises_alarms and UNUSUAL in standing

    def use(self, baseline: Baseline | None, diagnoser: Diagnoser | None = None) -> None:
        """An alarm or ill health that stands ends once the sound is normal by this one."""
        self.baseline = baseline
        self._diagnoser = diagnoser or (Diagnoser(baseline, baseline.bands) if baseline else None)
        self._diagnosis: Diagnosis | None = None
        self._drift = Drift()
        self._distrust = Distrust()
        self._has_told_of_distrust = False
        self._sensor.dial = _PROVISIONAL_DIAL if self.status == "provisional" else DEFAULT_DIAL
        self._unusual.is_active &= self.raises_alarms
        self._unusual.forget_returns()
        self._sensor.forget_returns()

    def tune(self, dial: Dial) -> None:
        self._unusual.dial = dial

    def note_named_alarm(self) -> None:
        self._alarmed = 1

    def confirm_afresh(self) -> None:
        self._unusual = Confirmation(self._unusual.dial)
        self._departed = 0

    # What it finds

    @property
    def status(self) -> BaselineStatus:
        if self.baseline is None:
            return "none"
        return "confirmed" if self.baseline.is_confirmed else "provisional"

    @property
    def raises_alarms(self) -> bool:
        return self.status == "confirmed"

    @property
    def finding(self) -> Finding | None:
        return self.newest.finding if self.newest else None

    @property
    def activity(self) -> Activity:
        """Steady sound that is not rest counts as work, or a standby that is left on would hide a faulty start."""
        if self.finding is None:
            return "unknown"
        return "at_rest" if self.finding == "rest" else "working"

    @property
    def is_unusual(self) -> bool:
        return self._unusual.is_active

    @property
    def limit(self) -> float:
        return self._unusual.limit

    @property
    def sensor_cause(self) -> str:
        """Of ill health, once it has lasted."""
        return self._sensor_cause if self._sensor.is_active else ""

    @property
    def holds_named_alarm(self) -> bool:
        """Whether the fault may still be there, although the model no longer finds it.

        Sound that was unusual before the fault began says nothing of the fault, unless faults never heal.
        """
        if self.newest is None or self.finding in SENSOR_FINDINGS:
            return self.raises_alarms or self.newest is not None
        is_the_fault = self.newest.situation.never_heals or not self.is_unusual
        return self.raises_alarms and self._departed >= _LASTING_OBSERVATIONS and is_the_fault

    def overrules(self, label: str) -> bool:
        """Whether the model's finding of this fault is to raise no alarm now."""
        return label in self._distrust.left_s and not self.is_unusual

    @property
    def is_near(self) -> bool:
        """Whether the sound is so near a confirmed baseline that nothing loud can be covering it."""
        distance = self.newest.distance if self.newest else None
        return self.raises_alarms and distance is not None and distance < _NEAR_DISTANCE

    @property
    def is_normal(self) -> bool:
        """Whether it vouches for the sound. A window that began before an alarm does not."""
        return self.finding in ("normal", "rest") and not 0 < self._alarmed < FRESH_AFTER_OBSERVATIONS

    @property
    def heard_db(self) -> float | None:
        """How far the sound has risen above normal."""
        normal_db = self._normal_db()
        if self.newest is None or normal_db is None:
            return None
        return heard_db(self.newest.observation.steady_db, normal_db)

    def comparison(self) -> Comparison | None:
        if self.newest is None or self._diagnoser is None or self._diagnosis is None:
            return None
        return Comparison.of(self.newest.observation, self._diagnoser.states, self._diagnosis.state)

    def unusual_stretch(self) -> Observations | None:
        """The last minute of the newest unusual sound."""
        return Observations.of(self._stretch) if len(self._stretch) >= MIN_OBSERVATIONS else None

    def view(self) -> JsonObject:
        """For the console."""
        if self.newest is None or self.newest.distance is None:
            return {}
        return {"distance": round(self.newest.distance, 2), "distance_limit": round(self.limit, 2)}

    def alarm(self, at_s: float) -> Event:
        """The event that announces what is unusual now."""
        self.announced = self.comparison()
        message = f"The sound is unlike normal work{self._changes_in_words()}. {_ADVICE}"
        return Event("alarm", at_s, message, UNUSUAL, details=self._details(), priority="low", advice=_ADVICE)

    # Input

    def take(self, observation: Observation, situation: Situation) -> list[Event]:
        """Returns its events: all but alarms and health."""
        self._alarmed += bool(self._alarmed)
        self._diagnosis = None if situation.is_deaf else self._diagnose(observation, situation)
        events = self._follow_distrust(observation, situation)
        if situation.leading_fault in self._distrust.left_s and not situation.alarm_label:
            situation = situation._replace(has_fault=False)
        is_normal = self._diagnosis is not None and self._diagnosis.finding == "normal"
        self._excuses.take(observation, situation, self._normal_db(), is_normal)
        if self._diagnosis:
            events += self._follow(self._diagnosis, observation, situation)
        else:
            finding = self._follow_without_baseline(observation, situation)
            self.newest = Observed(observation, situation, finding, None, 0.0)
            self._unusual.note_excused()
        if not (situation.flaw or situation.is_suspect or self._excuses.holds or situation.alarm_label):
            self._background.take(observation)
        return events + self._follow_growth(observation, situation)

    def _diagnose(self, observation: Observation, situation: Situation) -> Diagnosis | None:
        if self.baseline is None:
            return None
        bands = min(len(observation.steady_db), self.baseline.bands)
        if self._diagnoser is None or self._diagnoser.states.bands != bands:
            self._diagnoser = Diagnoser(self.baseline, bands)
        return self._diagnoser.diagnose(observation, self.limit / _weight(situation))

    def _follow_without_baseline(self, observation: Observation, situation: Situation) -> Finding | None:
        """A fault that never heals must not seem to end because its sensor has clogged."""
        if self.baseline or situation.is_deaf:
            return None
        if situation.never_heals and situation.alarm_label and self._background.is_muffled(observation):
            self._sensor_cause = "muffled"
            self._sensor.note_departure(_CLEAR_DISTANCE)
            return "muffled"
        self._sensor.note_normal()
        return None

    def _follow_distrust(self, observation: Observation, situation: Situation) -> list[Event]:
        if not (self.baseline and self._diagnosis):
            return []
        self._distrust.take(self.baseline, self._diagnosis, observation, situation)
        label = situation.leading_fault
        if self._has_told_of_distrust or not (situation.has_fault and label in self._distrust.left_s):
            return []
        self._has_told_of_distrust = True
        message = (
            f"The model hears '{label}' in sound that is just as it was learnt, so that alarm waits until the sound "
            "changes. If the machine was not healthy during the learning, go and look."
        )
        details = {"baseline": self.baseline.version}
        return [Event("baseline", observation.at_s, message, label, cause="overrules_model", details=details)]

    def _follow(self, diagnosis: Diagnosis, observation: Observation, situation: Situation) -> list[Event]:
        finding = _with_model(diagnosis, situation)
        assert self._diagnoser
        work_db = self._diagnoser.totals_db[diagnosis.state]
        is_settled = not self._coasting.take(total_db(observation.steady_db), work_db, finding == "rest")
        has_named_alarm = situation.alarm_label not in (None, UNUSUAL) and not self.is_unusual
        counts = finding == "unusual" and is_settled and not (self._excuses.holds or has_named_alarm)
        is_normal = finding in ("normal", "rest")
        weighted = diagnosis.distance * _weight(situation)
        is_within_limit = finding == "normal" and weighted <= self.limit and not self._excuses.holds
        alarm_distance = weighted if counts or is_within_limit else 0.0
        self._departed = 0 if is_normal else self._departed + 1
        # A run of dropped tools can outlast the quickest confirmation, and a fault that never heals can wait.
        is_patient = situation.never_heals or bool(self.baseline and self.baseline.states[diagnosis.state].has_clatter)
        self._follow_unusual(counts, is_normal, alarm_distance, observation, _PATIENT_S if is_patient else 0.0)
        self._follow_sensor(finding, situation, is_settled)
        distance = None if finding == "rest" else diagnosis.distance
        self.newest = Observed(observation, situation, finding, distance, alarm_distance)
        is_watched = finding in ("normal", "unusual") and not (self._excuses.holds or situation.alarm_label)
        if is_watched and self._drift.take(diagnosis.distance):
            message = f"The sound has been drifting from the baseline{self._changes_in_words()}. Plan an inspection."
            return [Event("drift", observation.at_s, message, details=self._details())]
        return []

    def _follow_unusual(
        self, counts: bool, is_normal: bool, distance: float, observation: Observation, least_s: float
    ) -> None:
        if counts and self.raises_alarms:
            if self._unusual.is_forgotten:
                self._stretch.clear()
            self._stretch.append(observation)
            self._unusual.note_departure(distance, least_s)
        elif is_normal:
            self._unusual.note_normal(distance)
        elif self._excuses.holds:
            self._unusual.note_excused()
        else:
            self._unusual.note_other()

    def _follow_sensor(self, finding: Finding, situation: Situation, is_settled: bool) -> None:
        cause: str = finding if finding in SENSOR_FINDINGS else ""
        is_light_work = situation.rest == "idle" or (situation.is_plain_work and not situation.never_heals)
        if finding == "rest" and situation.must_work and not is_light_work:
            cause = "no_machine"
        if cause and is_settled and not (situation.is_paused or situation.is_passing):
            if not self._sensor.is_active:
                self._sensor_cause = cause
            self._sensor.note_departure(_CLEAR_DISTANCE)
        elif finding == "normal" or (finding == "rest" and (situation.is_paused or not cause)):
            self._sensor.note_normal()
        else:
            self._sensor.note_other()

    def _follow_growth(self, observation: Observation, situation: Situation) -> list[Event]:
        label = situation.alarm_label
        if label is None:
            self._growth = None
            return []
        if self._growth is None and (normal_db := self._normal_db()) is not None:
            self._growth = Growth(normal_db)
        is_heard = situation.has_fault or self.finding == "unusual"
        is_covered = self._excuses.is_passing or situation.is_paused or situation.is_deaf
        if self._growth is None or is_covered or not is_heard:
            return []
        grown_db = self._growth.take(observation)
        if grown_db is None:
            return []
        message = f"'{label}' has grown by {grown_db:.0f} dB since its alarm. Go and look again."
        return [Event("worse", observation.at_s, message, label, details={"grown_db": grown_db})]

    def _normal_db(self) -> Levels | None:
        if self._diagnoser and self._diagnosis:
            normal_db: Levels = self._diagnoser.states.centres_db[self._diagnosis.state]
            return normal_db
        return None if self.baseline else self._background.levels_db

    def _changes_in_words(self) -> str:
        comparison = self.comparison()
        return f": {comparison.in_words()}" if comparison and comparison.changed_bands else ""

    def _details(self) -> JsonObject:
        comparison = self.comparison()
        if not (self.baseline and self._diagnosis and comparison):
            return {}
        return {
            "baseline": self.baseline.version,
            "distance": round(self._diagnosis.distance, 2),
            "changed_bands": cast(Json, comparison.changed_bands),
        }


def _weight(situation: Situation) -> float:
    """A faint fault may convince neither the model nor the baseline alone."""
    return _SUSPECTED_WEIGHT if situation.fault_score >= _SUSPECTED_SCORE else 1.0


def _with_model(diagnosis: Diagnosis, situation: Situation) -> Finding:
    """A model knows rest better than a baseline that has heard only work. But it may take muffled work for rest."""
    is_muffled_work = diagnosis.finding in SENSOR_FINDINGS and diagnosis.is_same_sound
    if situation.rest == "idle" or (situation.rest == "gone" and not is_muffled_work):
        return "rest"
    return diagnosis.finding
