"""The `quantize` command, which makes a bundle of a training run."""

import logging
import math
from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.text.bundles import describe_bundle
from firmware import keys
from firmware.atomic import write_file
from hw.errors import InputError

log = logging.getLogger(__name__)


def quantize(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder from `train`.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.ewb", help="The bundle to write.")],
    key: Annotated[Path | None, typer.Option(metavar="NAME.key", help="Sign with this key.")] = None,
    reaction_ms: Annotated[
        float | None,
        typer.Option(min=1, max=60_000, help="For sound: the reaction at p95, even at the cost of false alarms."),
    ] = None,
) -> None:
    """Convert to int8, fit the alarm rule, and write a bundle if the release gate passes."""
    from quantize.release import release
    from training.run import Run

    private_key = keys.load_private(key) if key else None
    if out.is_dir():
        raise InputError(f"{out}: is a folder; give --out a file name such as model.ewb")
    reaction_s = reaction_ms / 1000 if reaction_ms else None
    bundle = release(Run.open(run), str(out), reaction_s)
    if private_key:
        bundle = bundle.signed(private_key)
    write_file(out, bundle.pack())
    print(describe_bundle(bundle))
    figures = bundle.manifest.figures
    if figures["false_alarms"] or (figures["missed"] and not figures["invented"]):
        log.warning(
            "No alarm rule was right on all the validation data. Before you flash this model, try it with `evaluate` "
            "and `replay --report` on recordings from another day."
        )
    if reaction_ms and (figures["reaction_ms"]["p95"] or math.inf) > reaction_ms:
        log.warning(
            "No alarm rule reacts within %g ms without missing more faults, so this one is slower.", reaction_ms
        )
