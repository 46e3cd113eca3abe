"""A conveyor model on simulated video that it has never seen, encoded as a camera's would be.

python -m benchmarks.accuracy.lumps MODEL.ewb [--seed N] [--minutes N]
"""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import tomli
import typer

from edge_app.apps.conveyor.application import Conveyor
from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.boxes import Boxes, intersections
from edge_app.core.events import Event
from edge_app.core.monitor import Monitor
from edge_app.core.site import DEFAULT_SITE
from firmware.bundle import Bundle, read_bundle
from hw.video_file import open_frames
from training.conveyor.coal import OVERSIZED_MM
from training.conveyor.scene import FRAME_PX
from training.conveyor.simulator import SITE_TOML, Arrival, Shot, film, write_video
from training.images.samples import Truth
from training.images.scoring import FLOOR_Q15, MatchedImage, match, mean_ap50

SHIFT_S = 60  # then the lamps, the dust and the speed change
SITES = {"with_site": ConveyorSite.model_validate(tomli.loads(SITE_TOML)), "without_site": DEFAULT_SITE}


@dataclass
class Tally:
    """How the alarms match the lumps that were simulated."""

    counts: Counter[str] = field(default_factory=Counter)
    size_errors: list[float] = field(default_factory=list)

    def add(self, arrivals: Sequence[Arrival], alarms: Sequence[tuple[Event, int | None]]) -> None:
        """Each alarm comes with the lump that it points at."""
        for index, arrival in enumerate(arrivals):
            events = [event for event, lump in alarms if lump == index and event.label != BLOCKAGE]
            blockages = sum(lump == index and event.label == BLOCKAGE for event, lump in alarms)
            if not events:
                self.counts["missed"] += 1
            else:
                self.counts["reported_once" if len(events) == 1 else "reported_again"] += 1
            if arrival.stuck_s:
                self.counts["blockages_found" if blockages == 1 else "blockages_missed_or_repeated"] += 1
            else:
                self.counts["false_blockages"] += blockages
            sizes_mm = [cast(float, event.details["size_mm"]) for event in events if "size_mm" in event.details]
            self.size_errors += [abs(size_mm / arrival.size_mm - 1) for size_mm in sizes_mm]
        self.counts["false_alarms"] += sum(lump is None for _, lump in alarms)

    def figures(self) -> dict[str, Any]:
        errors = np.percentile(self.size_errors, [50, 95]).round(3).tolist() if self.size_errors else None
        return {**self.counts, "size_error_p50_p95": errors}


def score_shift(
    bundle: Bundle, shots: Iterator[Shot], arrivals: Sequence[Arrival], tallies: dict[str, Tally]
) -> list[MatchedImage]:
    truths: list[tuple[Boxes, list[int]]] = []

    def noted() -> Iterator[Shot]:
        for shot in shots:
            truths.append((shot.boxes, shot.arrivals))
            yield shot

    detector = Conveyor(bundle.manifest.front_end).detector
    monitors = {name: Monitor(bundle, site) for name, site in SITES.items()}
    alarms: dict[str, list[tuple[Event, int | None]]] = {name: [] for name in SITES}
    matched = []
    with tempfile.TemporaryDirectory() as scratch:
        write_video(Path(scratch, "shift.mp4"), noted())
        with closing(open_frames(Path(scratch, "shift.mp4"))) as video:
            for count, frame in enumerate(iter(video.read, None)):
                for name, monitor in monitors.items():
                    (step,) = monitor.feed([frame])
                    raised = (event for event in step.events if event.kind == "alarm")
                    nearby = truths[max(0, count - 5) : count + 6]
                    alarms[name] += [(event, _lump_of(event, nearby)) for event in raised]
                assert step.scores_q15 is not None, "a simulated frame was taken for blank"
                boxes = truths[count][0]
                truth = Truth(boxes, np.zeros(len(boxes), np.int64), np.zeros(len(boxes), bool))
                matched.append(match(detector.decode(step.scores_q15, FRAME_PX, FLOOR_Q15), truth))
    for name, tally in tallies.items():
        tally.add(arrivals, alarms[name])
    return matched


def _lump_of(event: Event, nearby: Sequence[tuple[Boxes, list[int]]]) -> int | None:
    """Neighbouring frames count, since a lump may be reported before enough of it is in view to be labelled."""
    box = np.array([event.details["box"]], np.float32)
    shared = intersections(box, np.concatenate([boxes for boxes, _ in nearby]))[0]
    lumps = [lump for _, each in nearby for lump in each]
    return lumps[shared.argmax()] if shared.max(initial=0) > 0.5 * intersections(box, box)[0, 0] else None


def main(model: Path, seed: int = 7, minutes: int = 10, lump_minutes: int = 4) -> None:
    bundle = read_bundle(model)
    rng = np.random.default_rng(seed)
    with_lumps = {name: Tally() for name in SITES}
    ordinary = {name: Tally() for name in SITES}
    matched = []
    for _ in range(lump_minutes):
        # Lumps close together, then one that sticks, then one that lies in view while the conveyor is stopped.
        times_s = [*(1 + rng.uniform(0.8, 2.6, 14).cumsum()), 40, 50]
        arrivals = [Arrival(at_s, rng.uniform(*OVERSIZED_MM), 5.0 if at_s == 40 else 0.0) for at_s in times_s]
        matched += score_shift(bundle, film(rng, SHIFT_S, arrivals, halt=(51.5, 57)), arrivals, with_lumps)
    for _ in range(minutes):
        score_shift(bundle, film(rng, SHIFT_S, []), [], ordinary)
    figures = {
        "ap50": round(mean_ap50(matched), 4) if matched else None,
        "lumps": {name: tally.figures() for name, tally in with_lumps.items()},
        "false_alarms_in_ordinary_coal": {name: tally.counts["false_alarms"] for name, tally in ordinary.items()},
        "minutes_of_ordinary_coal": minutes,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
