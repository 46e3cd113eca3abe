"""From labelled scans to cut-out rivets, split by plate."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import numpy as np

from edge_app.apps.rivets.application import Rivets
from edge_app.apps.rivets.cutting import cut_row
from edge_app.apps.rivets.gates import Curves, Gating, RowBuffer, UnfitRowError
from edge_app.apps.rivets.site import MAX_ROWS_PER_PLATE
from hw.errors import InputError
from hw.scan_block import GATES
from training.data_warnings import duplicates_across_split, imbalanced, log_remarks, too_few
from training.folders import choose_split, is_simulated
from training.labels import FirstSpelling, check_trainable, choose_normal
from training.request import TrainingRequest, refuse_sound_options
from training.rivets.examples import SpooledExamples
from training.rivets.front_end import Row, learn_scaling, learn_signature
from training.rivets.physics import NORMAL
from training.rivets.scans import labelled_rows
from training.rivets.settings import Settings
from training.rivets.splitting import (
    GatedRow,
    split_rows,
)
from training.run import PreparedSet, Source
from training.spool import Spool
from training.subsampling import thinned

_SURVEYED_ROWS = 2000
_SURVEYED_RIVETS = 10_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RivetSet(PreparedSet):
    """Checked, cut-out and split rivets, with the application whose front end was fitted to them."""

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
    rows = [row for found in sets for row in found]
    if not rows:
        raise InputError(f"no row can be used, as with {left_out[0]}")
    labels = sorted({label for row in rows for label in row.labels})
    check_trainable(data, labels)
    normal = choose_normal(data, labels, request.normal_among(labels, [NORMAL]), [NORMAL])
    plates = Counter(label for label, _ in {(label, row.group) for row in rows for label in row.labels})
    remarks = too_few(dict(sorted(plates.items())), "plates")
    try:
        training_rows, validation_rows = split_rows(request.sources, sets, normal, rng)
        # Most rivets are good on any line, so only the defects are weighed against each other.
        defects = Counter(label for row in rows for label in row.labels if label not in normal)
        remarks += imbalanced(defects, "rivets")
        remarks += duplicates_across_split(_fingerprints(training_rows), _fingerprints(validation_rows))
        log_remarks(remarks)
        learnt = {row.fingerprint for row in training_rows}
        validation_rows = [row for row in validation_rows if row.fingerprint not in learnt]
        signature = learn_signature(
            [Row(curves.read(row.spooled), len(row.labels)) for row in thinned(training_rows, _SURVEYED_ROWS)]
        )
    except InputError as error:
        raise InputError(f"{data}: {error}") from error

    def cut(side: Sequence[GatedRow]) -> SpooledExamples:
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

    training = cut(training_rows)
    validation = cut(validation_rows)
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
    sample = curves.read(training_rows[0].spooled)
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


def _fingerprints(rows: Sequence[GatedRow]) -> list[tuple[int, str]]:
    return [(row.fingerprint, row.place) for row in rows]


def _gated(sources: Sequence[Source], gating: Gating, spool: Spool) -> tuple[list[list[GatedRow]], list[str]]:
    """Each set's rows, and why some were left out."""
    sets: list[list[GatedRow]] = []
    spelt = FirstSpelling()
    left_out = []
    for source in sources:
        sets.append([])
        for row in labelled_rows(choose_split(source.path, "train")):
            buffer = RowBuffer(gating)
            labels = list(map(spelt, row.labels))
            buffer.extend(row.scan.readings)
            try:
                curves = buffer.curves()
                plate = (str(row.path), row.scan.plate)
                sets[-1].append(
                    GatedRow(row.place, plate, row.group, labels, hash(curves.tobytes()), spool.add(curves))
                )
            except UnfitRowError as error:
                left_out.append(f"{row.place}: {error}")
    return sets, left_out
