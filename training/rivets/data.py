"""From labelled scans to cut-out rivets, split by plate."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.rivets.application import Rivets
from edge_app.apps.rivets.cutting import cut_row
from edge_app.apps.rivets.gates import Curves, Gating, RowBuffer, UnfitRowError
from edge_app.apps.rivets.site import MAX_ROWS_PER_PLATE
from hw.errors import InputError
from hw.source import GATES
from training.data_warnings import leaked, lopsided, say, too_few
from training.folders import choose_split, is_collected, is_simulated
from training.labels import FirstSpelling, check_trainable, choose_normal
from training.request import TrainingRequest, refuse_sound_options
from training.rivets.front_end import Row, learn_scaling, learn_signature
from training.rivets.physics import NORMAL
from training.rivets.scans import labelled_rows
from training.rivets.settings import Settings
from training.run import PreparedSet, Source
from training.sources import repeats
from training.spool import Spool
from training.subsampling import spread_over, thinned

_VALIDATION_SHARE = 0.15
_SPLIT_TRIES = 200
_MOST_REPEATS = 10
_SURVEYED_ROWS, _SURVEYED_RIVETS = 2000, 10_000
log = logging.getLogger(__name__)


class Examples(NamedTuple):
    rivets: NDArray[np.float32]  # (count, POSITIONS, GATES)
    truth: NDArray[np.int64]


class SpooledExamples(NamedTuple):
    """Examples on disk."""

    rivets: Spool
    truth: NDArray[np.int64]

    def sample(self, at_most_per_label: int) -> Examples:
        places = [np.flatnonzero(self.truth == label) for label in np.unique(self.truth)]
        return self._read(np.sort(np.concatenate([each[spread_over(len(each), at_most_per_label)] for each in places])))

    def thinned(self, at_most: int) -> Examples:
        """With each label's own share, but none left out."""
        firsts = np.unique(self.truth, return_index=True)[1]
        return self._read(np.union1d(firsts, spread_over(len(self.truth), at_most)))

    def _read(self, chosen: NDArray[np.int64]) -> Examples:
        return Examples(self.rivets.stack(chosen), self.truth[chosen])


class _Gated(NamedTuple):
    place: str
    plate: tuple[str, str]  # with its file
    group: str
    labels: list[str]
    fingerprint: int
    spooled: int  # where its curves are


@dataclass(frozen=True)
class RivetSet(PreparedSet):
    application: Rivets
    training: SpooledExamples
    validation: SpooledExamples
    left_out: list[str]  # each row that a device would have asked for again, and why
    sample: Curves  # of one row


def prepare(request: TrainingRequest, settings: Settings, rng: np.random.Generator) -> RivetSet:
    refuse_sound_options("rivets", noise=request.noise, unlabelled=request.unlabelled, normal_for=request.normal_for_s)
    data = choose_split(request.data, "train")
    gating = Rivets(request.init.info.front_end).settings.gating if request.init else settings.gating
    if gating != settings.gating and settings.model_fields_set & set(Gating.model_fields):
        raise InputError("--init keeps that run's gates; leave them out of --set")
    curves = Spool(GATES, request.scratch)
    sets, left_out = _gated(request.sources, gating, curves)
    if not (rows := [row for found in sets for row in found]):
        raise InputError(f"no row can be used, as with {left_out[0]}")
    labels = sorted({label for row in rows for label in row.labels})
    check_trainable(data, labels)
    normal = choose_normal(data, labels, request.normal_among(labels, [NORMAL]), [NORMAL])
    plates = Counter(label for label, _ in {(label, row.group) for row in rows for label in row.labels})
    remarks = too_few(dict(sorted(plates.items())), "plates")
    try:
        sides = _sides(request.sources, sets, normal, rng)
        prints = [[(row.fingerprint, row.place) for row in side] for side in sides]
        # Most rivets are sound on any line, so only the defects are weighed against each other.
        defects = Counter(label for row in rows for label in row.labels if label not in normal)
        remarks = say(remarks + lopsided(defects, "rivets") + leaked(*prints))
        learnt = dict(prints[0])
        sides[1] = [row for row, (fingerprint, _) in zip(sides[1], prints[1], strict=True) if fingerprint not in learnt]
        signature = learn_signature(
            [Row(curves.read(row.spooled), len(row.labels)) for row in thinned(sides[0], _SURVEYED_ROWS)]
        )
    except InputError as error:
        raise InputError(f"{data}: {error}") from error

    def cut(side: Sequence[_Gated]) -> SpooledExamples:
        rivets = Spool(GATES, request.scratch)
        truth: list[int] = []
        for row in side:
            try:
                for rivet in cut_row(curves.read(row.spooled), signature, len(row.labels)):
                    rivets.add(rivet)
                truth += map(labels.index, row.labels)
            except UnfitRowError as error:
                left_out.append(f"{row.place}: {error}")
        return SpooledExamples(rivets, np.array(truth, np.int64))

    training, validation = map(cut, sides)
    if len(set(training.truth)) < len(labels) or len({labels[index] in normal for index in validation.truth}) < 2:
        raise InputError(f"{data}: too few rows can be used, as with {[*left_out, *remarks][0]}")
    if left_out:
        log.warning("Left out %d rows that have to be scanned again, such as %s", len(left_out), left_out[0])
    surveyed = training.thinned(_SURVEYED_RIVETS)
    front_end = {
        "rivets_per_row": mode(len(row.labels) for row in rows),
        "rows_per_plate": min(MAX_ROWS_PER_PLATE, mode(Counter(row.plate for row in rows).values())),
        "gating": gating,
        "signature": signature,
        **learn_scaling(surveyed.rivets, np.isin(labels, normal)[surveyed.truth]),
    }
    if request.init:  # its weights expect the scaling that they were trained with
        front_end |= {key: request.init.info.front_end[key] for key in ("centre", "whitening", "greatest_oddness")}
    simulated = any(is_simulated(Path(file)) for file in {row.plate[0] for row in rows})
    sample = curves.read(sides[0][0].spooled)
    return RivetSet(
        Rivets(front_end),
        training,
        validation,
        left_out,
        sample,
        labels=labels,
        normal=normal,
        simulated=simulated,
        remarks=remarks,
    )


def _gated(sources: Sequence[Source], gating: Gating, spool: Spool) -> tuple[list[list[_Gated]], list[str]]:
    """Each set's rows, and why some were left out."""
    sets: list[list[_Gated]] = []
    spelt = FirstSpelling()
    left_out = []
    for source in sources:
        sets.append([])
        for row in labelled_rows(choose_split(source.path, "train")):
            buffer, labels = RowBuffer(gating), list(map(spelt, row.labels))
            buffer.extend(row.scan.readings)
            try:
                curves, plate = buffer.curves(), (str(row.path), row.scan.plate)
                sets[-1].append(_Gated(row.place, plate, row.group, labels, hash(curves.tobytes()), spool.add(curves)))
            except UnfitRowError as error:
                left_out.append(f"{row.place}: {error}")
    return sets, left_out


def _sides(
    sources: Sequence[Source], sets: Sequence[list[_Gated]], normal: Sequence[str], rng: np.random.Generator
) -> list[list[_Gated]]:
    """Training and validation. A set that can spare no plate, or holds marked alarms, is learnt whole."""
    training: list[_Gated] = []
    validation: list[_Gated] = []
    for source, rows in zip(sources, sets, strict=True):
        held_out = set() if validation and is_collected(source.path) else _held_out_groups(rows, normal, rng)
        added = [row for row in rows if row.group not in held_out]
        training += added * repeats(len(training), len(added), _MOST_REPEATS)
        validation += [row for row in rows if row.group in held_out]
    if not validation:
        raise InputError(
            f"none of its {len({row.group for row in training})} plates can be spared for validation; "
            "add plates, so that normal rivets and at least one defect are each on several"
        )
    return [training, validation]


def _held_out_groups(rows: Sequence[_Gated], normal: Sequence[str], rng: np.random.Generator) -> set[str]:
    """Of many draws, the one that validates the most labels while training keeps them all."""
    labels: dict[str, set[str]] = {}
    for row in rows:
        labels.setdefault(row.group, set()).update(row.labels)
    groups, everything = sorted(labels), set().union(*labels.values())
    best: tuple[int, set[str]] = (0, set())
    for _ in range(_SPLIT_TRIES):
        count = max(int(rng.integers(1, 3)), round(_VALIDATION_SHARE * len(groups)))
        drawn = [groups[index] for index in rng.permutation(len(groups))]
        held, kept = (set().union(*(labels[group] for group in side)) for side in (drawn[:count], drawn[count:]))
        if kept == everything and len({label in normal for label in held}) == 2 and len(held) > best[0]:
            best = (len(held), set(drawn[:count]))
    return best[1]
