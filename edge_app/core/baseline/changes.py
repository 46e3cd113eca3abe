"""Which bands differ from the baseline: in an event's fields, in words, and as a picture in its evidence."""

import io
from typing import NamedTuple

import numpy as np

from edge_app.core.baseline.distance import KNOCK_LIMIT_DB, StateSet
from edge_app.core.baseline.observer import BAND_WIDTHS_HZ, BANDS_HZ, KNOCK_EDGES_HZ, Levels, Observation
from edge_app.core.baseline.record import SUFFIX, Baseline
from edge_app.core.events import Evidence
from edge_app.core.payloads import ChangedBand

PICTURE_SUFFIX = ".bands.png"
_MOST_LISTED = 3
_PEAK_SHARE = 0.4  # of the largest change, from which a band is listed
_BRIDGED_BANDS = 2
_PLOT_PX = (640, 256)
_LEFT_PX = 64
_ABOVE_PX = 20
_BELOW_PX = 24
_TICKS_HZ = (100, 500, 1000, 2000, 4000, 7000, 10_000, 15_000)
_USUAL_COLOUR = (70, 80, 100)
_NOW_COLOUR = (255, 190, 60)
_CHANGED_COLOUR = (50, 30, 20)


class Comparison(NamedTuple):
    """One observation beside the normal state that is most like it."""

    normal_db: Levels
    spread_db: Levels
    now_db: Levels
    changed_bands: list[ChangedBand]  # the most telling first

    @classmethod
    def of(cls, observation: Observation, states: StateSet, state: int) -> "Comparison":
        now_db = observation.steady_db[: states.bands]
        distances = states.distances(observation)
        changed = _knocking_bands(states.knock_rises_db(observation)[state])
        if distances.spectrum[state] > 1 or not changed:
            change_db = now_db - states.centres_db[state]
            # A change of load moves every band. What remains is measured from the bands that have changed least.
            beyond_load_db = states.unexplained_db(observation, state)
            calmest = np.argsort(np.abs(change_db))[: states.bands // 4]
            beyond_load_db -= np.median(beyond_load_db[calmest])
            changed += _steady_bands(
                change_db if distances.shape[state] < distances.level[state] / 2 else beyond_load_db
            )
        return cls(states.centres_db[state], states.spreads_db[state], now_db, changed[:_MOST_LISTED])

    def in_words(self) -> str:
        return "; ".join(map(_in_words, self.changed_bands))

    def picture(self) -> bytes:
        from PIL import Image, ImageDraw  # only the service draws, and the real-time process saves its memory

        width, height = _PLOT_PX
        picture = Image.new("RGB", (_LEFT_PX + width, _ABOVE_PX + height + _BELOW_PX))
        pen = ImageDraw.Draw(picture)
        bands_hz = BANDS_HZ[: len(self.now_db)]
        xs = np.linspace(_LEFT_PX, _LEFT_PX + width - 1, len(bands_hz))
        low_db, high_db = self.normal_db - 2 * self.spread_db, self.normal_db + 2 * self.spread_db
        range_db = float(min(low_db.min(), self.now_db.min())), float(max(high_db.max(), self.now_db.max()))

        def points(levels_db: Levels) -> list[tuple[float, float]]:
            ys = np.interp(levels_db, range_db, (_ABOVE_PX + height, _ABOVE_PX))
            return list(zip(xs.tolist(), ys.tolist(), strict=True))

        for band in self.changed_bands:
            left, right = np.interp((band["from_hz"], band["to_hz"]), bands_hz, xs).tolist()
            pen.rectangle((left, _ABOVE_PX, right, _ABOVE_PX + height), _CHANGED_COLOUR)
        pen.polygon(points(low_db) + points(high_db)[::-1], _USUAL_COLOUR)
        pen.line(points(self.now_db), _NOW_COLOUR, width=2)
        pen.text((_LEFT_PX, 4), "Line: at the alarm.  Wide band: normal.  Shaded: what has changed.")
        pen.text((2, _ABOVE_PX), f"{range_db[1]:.0f} dB")
        pen.text((2, _ABOVE_PX + height - 12), f"{range_db[0]:.0f} dB")
        for hz in (hz for hz in _TICKS_HZ if hz < 0.9 * bands_hz[-1]):
            pen.text((float(np.interp(hz, bands_hz, xs)), _ABOVE_PX + height + 6), _hz_text(hz), anchor="ma")
        file = io.BytesIO()
        picture.save(file, "PNG")
        return file.getvalue()


class EvidenceWithBaseline(NamedTuple):
    """An alarm's evidence, with the baseline that `replay` needs to agree with the device."""

    evidence: Evidence
    baseline: Baseline
    comparison: Comparison | None

    def files(self, with_sound: bool) -> dict[str, bytes]:
        files = {**self.evidence.files(with_sound), SUFFIX: self.baseline.to_bytes()}
        if self.comparison:
            files[PICTURE_SUFFIX] = self.comparison.picture()
        return files


def _knocking_bands(rises_db: Levels) -> list[ChangedBand]:
    knocking = np.flatnonzero(rises_db > KNOCK_LIMIT_DB)
    if not len(knocking):
        return []
    from_hz = KNOCK_EDGES_HZ[knocking[0]]
    to_hz = KNOCK_EDGES_HZ[knocking[-1] + 1]
    return [{"kind": "knocking", "from_hz": from_hz, "to_hz": to_hz, "change_db": round(float(rises_db.max()), 1)}]


def _steady_bands(change_db: Levels) -> list[ChangedBand]:
    """Runs of bands that have changed the same way, by how much they hold of the change."""
    runs = []
    for sign in (1, -1):
        bands = np.flatnonzero(sign * change_db > _PEAK_SHARE * np.abs(change_db).max())
        runs += [run for run in np.split(bands, np.flatnonzero(np.diff(bands) > _BRIDGED_BANDS + 1) + 1) if len(run)]
    runs.sort(key=lambda run: -float(np.square(change_db[run]).sum()))
    return [
        {
            "kind": "steady",
            "from_hz": round(float(BANDS_HZ[run[0]] - BAND_WIDTHS_HZ[run[0]] / 2)),
            "to_hz": round(float(BANDS_HZ[run[-1]] + BAND_WIDTHS_HZ[run[-1]] / 2)),
            "change_db": round(float(change_db[run].mean()), 1),
        }
        for run in runs
    ]


def _in_words(band: ChangedBand) -> str:
    place = f"from {_hz_text(band['from_hz'])} to {_hz_text(band['to_hz'])}"
    if band["kind"] == "knocking":
        return f"knocking {place}"
    return f"{abs(band['change_db']):.0f} dB {'louder' if band['change_db'] > 0 else 'quieter'} {place}"


def _hz_text(hz: float) -> str:
    return f"{round(hz, -1):g} Hz" if hz < 995 else f"{round(hz / 1000, 1):g} kHz"
