"""Follows one sensor's sound against its baseline. It finds departures and trends, and keeps no alarm."""

from typing import NamedTuple, cast

from edge_app.core.baseline.changes import Comparison
from edge_app.core.baseline.coasting import Coasting
from edge_app.core.baseline.confirmation import Confirmation
from edge_app.core.baseline.diagnosis import SENSOR_FINDINGS, Diagnoser, Diagnosis, Finding
from edge_app.core.baseline.distrust import Distrust
from edge_app.core.baseline.excuses import FRESH_AFTER_OBSERVATIONS, Excuses
from edge_app.core.baseline.observer import Levels, Observation, Observations, total_db
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.sensor_trouble import SensorTrouble
from edge_app.core.baseline.situation import Situation
from edge_app.core.baseline.stretch import Stretch
from edge_app.core.baseline.trends import Background, Drift, Growth, heard_db
from edge_app.core.dial import Dial
from edge_app.core.events import Event
from edge_app.core.payloads import BaselineStatus, Json, JsonObject
from edge_app.core.presence import Activity
from firmware.manifest import UNUSUAL

_ADVICE = "Go and listen. If all is well, say that this is normal."
_LASTING_OBSERVATIONS = 6
_PATIENT_S = 5.0
_SUSPECTED_SCORE = 0.5
_SUSPECTED_WEIGHT = 1.3
_STOPPED_DB = 4.0
_MOST_LOAD_DB = 18.0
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
        self._stretch = Stretch()
        self._unusual = Confirmation(dial)
        self._background = Background()
        self._growth: Growth | None = None
        self._coasting = Coasting()
        self._has_jumped = False  # the level, since the sound was last normal
        self._excuses = Excuses()
        self._alarmed = 0  # observations since a named fault's alarm
        self._departed = _LASTING_OBSERVATIONS if standing else 0  # observations in a row
        self._sensor = SensorTrouble()
        self.use(baseline)
        self._unusual.is_active = self.raises_alarms and UNUSUAL in standing

    def use(self, baseline: Baseline | None, diagnoser: Diagnoser | None = None) -> None:
        """An alarm or ill health that stands ends once the sound is normal by this one."""
        self.baseline = baseline
        self._diagnoser = diagnoser or (Diagnoser(baseline, baseline.bands) if baseline else None)
        self._diagnosis: Diagnosis | None = None
        self._drift = Drift()
        self._distrust = Distrust()
        self._sensor.note_new_baseline(is_provisional=self.status == "provisional")
        self._unusual.is_active &= self.raises_alarms
        self._unusual.forget_returns()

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
        return self.baseline.status if self.baseline else "none"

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
        return "at_rest" if self.finding in ("rest", "no_machine") else "working"

    @property
    def is_unusual(self) -> bool:
        return self._unusual.is_active

    @property
    def limit(self) -> float:
        return self._unusual.limit

    @property
    def sensor_cause(self) -> str:
        """Of ill health, once it has lasted."""
        return self._sensor.cause

    @property
    def holds_named_alarm(self) -> bool:
        """Whether the fault may still be there, although the model no longer finds it.

        Sound that was unusual before the fault began says nothing of the fault, unless faults never heal.
        """
        if self.newest is None or self.finding in SENSOR_FINDINGS:
            return self.raises_alarms or self.newest is not None
        is_the_fault = self.newest.situation.never_heals or not self.is_unusual
        return self.raises_alarms and self._departed >= _LASTING_OBSERVATIONS and is_the_fault

    @property
    def overrules_model(self) -> bool:
        """Whether what the model finds is to raise no alarm now."""
        return self._distrust.holds and not self.is_unusual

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
        return self._stretch.observations()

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
        events = []
        if self.baseline and self._diagnosis:
            events = self._distrust.take(self.baseline, self._diagnosis, observation, situation)
        if self._distrust.holds and not situation.alarm_label:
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
        is_muffled = situation.never_heals and situation.alarm_label and self._background.is_muffled(observation)
        self._sensor.take("muffled" if is_muffled else "normal", situation)
        return "muffled" if is_muffled else None

    def _follow(self, diagnosis: Diagnosis, observation: Observation, situation: Situation) -> list[Event]:
        finding = _in_situation(diagnosis, situation, self.raises_alarms)
        level_db = total_db(observation.steady_db)
        is_coasting = self._coasting.take(level_db, diagnosis.below_db, finding in ("rest", "no_machine"))
        self._has_jumped = finding != "normal" and (self._has_jumped or self._coasting.has_jumped)
        # A provisional baseline has heard five minutes, and a load that glides far from those is no sensor's trouble.
        may_be_load = finding in ("faint", "moved") and abs(diagnosis.below_db) < _MOST_LOAD_DB
        if may_be_load and not (self.raises_alarms or self._has_jumped):
            finding = "normal"
        self._departed = 0 if finding in ("normal", "rest") else self._departed + 1
        self._sensor.take(finding, situation, is_coasting)
        alarm_distance = self._follow_unusual(diagnosis._replace(finding=finding), observation, situation, is_coasting)
        distance = None if finding in ("rest", "no_machine") else diagnosis.distance
        self.newest = Observed(observation, situation, finding, distance, alarm_distance)
        is_watched = finding in ("normal", "unusual") and not (self._excuses.holds or situation.alarm_label)
        if is_watched and self._drift.take(diagnosis.distance):
            message = f"The sound has been drifting from the baseline{self._changes_in_words()}. Plan an inspection."
            return [Event("drift", observation.at_s, message, details=self._details())]
        return []

    def _follow_unusual(
        self, diagnosis: Diagnosis, observation: Observation, situation: Situation, is_coasting: bool
    ) -> float:
        """Returns the distance as far as it has counted."""
        distance = diagnosis.distance * _weight(situation)
        if diagnosis.finding in ("normal", "rest"):
            counts = diagnosis.finding == "normal" and distance <= self.limit and not self._excuses.holds
            self._unusual.note_normal(distance if counts else 0.0, is_at_rest=diagnosis.finding == "rest")
            return distance if counts else 0.0
        if self._excuses.holds:
            self._unusual.note_excused()
            return 0.0
        has_named_alarm = situation.alarm_label not in (None, UNUSUAL) and not self.is_unusual
        if diagnosis.finding != "unusual" or is_coasting or has_named_alarm or not self.raises_alarms:
            self._unusual.note_other()
            return 0.0
        # A run of dropped tools can outlast the quickest confirmation, and a fault that never heals can wait.
        is_patient = situation.never_heals or (self.baseline and self.baseline.states[diagnosis.state].has_clatter)
        was_active = self.is_unusual
        self._unusual.note_departure(distance, _PATIENT_S if is_patient else 0.0)
        self._stretch.take(observation, was_active, self.is_unusual)
        return distance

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


def _in_situation(diagnosis: Diagnosis, situation: Situation, is_confirmed: bool) -> Finding:
    is_light_work = situation.rest == "idle" or (situation.is_plain_work and not situation.never_heals)
    finding = "rest" if _is_rest_by_model(diagnosis, situation, is_confirmed) else diagnosis.finding
    if finding == "rest" and situation.must_work and not (is_light_work or situation.is_paused):
        return "no_machine"
    return finding


def _is_rest_by_model(diagnosis: Diagnosis, situation: Situation, is_confirmed: bool) -> bool:
    """A model knows rest better than a baseline that has heard only work.

    But it may take muffled work for rest, or all work at a site that it was not trained on.
    """
    if not situation.rest or (is_confirmed and diagnosis.is_all_there):
        return False
    if situation.rest == "idle":
        return True
    if diagnosis.finding in SENSOR_FINDINGS:
        return not diagnosis.is_same_sound
    return not is_confirmed or diagnosis.below_db >= _STOPPED_DB
