"""The commands that make a bundle. Those that need the `train` extra import it only when called."""

import json
import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from edge_app.core.applications import APPLICATIONS
from edgewarden.commands.options import AsJson, Model
from edgewarden.commands.summary import describe_bundle, describe_change, describe_figures, headline
from firmware import keys
from firmware.atomic import new_folder, write_file
from firmware.bundle import read_bundle
from hw.errors import InputError

App = Annotated[str, typer.Argument(metavar="APP", help=f"The application: {', '.join(APPLICATIONS)}.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder of labelled recordings, images or scans.")]
Unlabelled = Annotated[str | None, typer.Option(metavar="LABEL", help="The label of all sound that has none.")]
_LONGEST_LIMIT_S = 86_400
log = logging.getLogger(__name__)


def simulate(
    app: App,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write simulated recordings: DIR/train, DIR/test and a stream to replay."""
    from training.applications import recipe_of

    recipe = recipe_of(app)
    with new_folder(out) as folder:
        log.info("Simulating")
        stream = recipe.simulator.write_set(folder, seed)
    print(f"Simulated data: {out / 'train'}, {out / 'test'} and {out / stream.name}")


def train(
    app: App,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the network and its report.")],
    normal: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label that raises no alarm. Repeatable.")
    ] = None,
    noise: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own noise, to mix in.")] = None,
    init: Annotated[Path | None, typer.Option(metavar="RUN", help="Start from this run, and its data.")] = None,
    also: Annotated[
        list[Path] | None, typer.Option("--with", metavar="DIR", help="An earlier set to learn from too. Repeatable.")
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="With --init: take its weights, but not its data.")] = False,
    unlabelled: Unlabelled = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. Repeatable.")
    ] = None,
    normal_for: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=SECONDS", help="Sound that is normal only for so long. Repeatable."),
    ] = None,
) -> None:
    """Train a network on labelled recordings. If it is interrupted, the same command goes on."""
    from training.applications import recipe_of
    from training.checkpoint import checkpoints_beside
    from training.recipe import TrainingRequest
    from training.run import REPORT, Run, Source
    from training.sources import choose_sources

    recipe = recipe_of(app)
    if malformed := [setting for setting in settings or () if "=" not in setting]:
        raise InputError(f"--set {malformed[0]}: write it as KEY=VALUE")
    values = {key.strip(): value.strip() for key, _, value in (setting.partition("=") for setting in settings or ())}
    limits_s = dict(map(_label_and_limit, normal_for or ()))
    start = Run.open(init) if init else None
    if start and start.info.application != app:
        raise InputError(f"{init}: is a run of {start.info.application}; give --init a run of {app}")
    sources = choose_sources(Source(path=data, unlabelled=unlabelled), also or (), start, alone)
    with checkpoints_beside(out) as checkpoints, new_folder(out) as folder:
        request = TrainingRequest(sources, normal or (), noise, start, values, checkpoints, limits_s)
        info = recipe.train(request, folder).info
        lasting = [source.model_copy(update={"path": source.path.resolve()}) for source in sources]
        Run(folder, info.model_copy(update={"sources": lasting})).save_info()
    faults = ", with invented faults" if info.invented else ""
    print(f"{headline(info.figures['validation'])} on {info.data} validation data{faults}. Report: {out / REPORT}")


def _label_and_limit(given: str) -> tuple[str, float]:
    label, _, seconds = given.rpartition("=")
    with suppress(ValueError):
        if label.strip() and 0 < float(seconds) <= _LONGEST_LIMIT_S:
            return label.strip(), float(seconds)
    raise InputError(
        f"--normal-for {given}: write it as LABEL=SECONDS, with more than 0 and at most {_LONGEST_LIMIT_S}"
    )


def quantize(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder from `train`.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.ewb")],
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
    bundle = release(Run.open(run), str(out), reaction_ms and reaction_ms / 1000)
    if private_key:
        bundle = bundle.signed(private_key)
    write_file(out, bundle.pack())
    print(describe_bundle(bundle))
    figures = bundle.manifest.figures
    if figures["false_alarms"] or (figures["missed"] and not figures["invented"]):
        log.warning("No alarm rule was right on all the validation data. Read the figures before you flash this model.")
    if reaction_ms and (figures["reaction_ms"]["p95"] or math.inf) > reaction_ms:
        log.warning(
            "No alarm rule reacts within %g ms without missing more faults, so this one is slower.", reaction_ms
        )


def evaluate(
    model: Model,
    data: Data,
    against: Annotated[Path | None, typer.Option(metavar="OLD.ewb", help="Compare it with this bundle.")] = None,
    unlabelled: Unlabelled = None,
    as_json: AsJson = False,
) -> None:
    """Score a bundle on labelled recordings."""
    from training.applications import recipe_of

    bundle, old = read_bundle(model), read_bundle(against) if against else None
    recipe = recipe_of(application := bundle.manifest.application)
    if old and old.manifest.application != application:
        raise InputError(f"{against}: is a {old.manifest.application} model; compare with one of {application}")
    figures = recipe.evaluate(bundle, data, unlabelled, old.manifest if old else None)
    if old:
        figures["against"] = recipe.evaluate(old, data, unlabelled, bundle.manifest)
    told = describe_change(figures["against"], figures) if old else describe_figures(figures)
    print(json.dumps(figures) if as_json else f"On {figures['data']} data:\n{told}")


def inspect(model: Model, as_json: AsJson = False) -> None:
    """Show what a bundle holds, and the figures measured at its release."""
    bundle = read_bundle(model)
    fields = {**bundle.manifest.model_dump(), "signed": bundle.signature is not None}
    print(json.dumps(fields) if as_json else describe_bundle(bundle))


def keygen(out: Annotated[Path, typer.Option(metavar="NAME")]) -> None:
    """Make a signing key, NAME.key, and NAME.pub for devices to trust."""
    private_path, public_path = keys.generate(out)
    print(f"Keep {private_path} secret. List {public_path} in each device's trusted_keys.")


def sign(model: Model, key: Annotated[Path, typer.Option(metavar="NAME.key")]) -> None:
    """Sign a bundle in place, replacing any signature."""
    write_file(model.resolve(), read_bundle(model).signed(keys.load_private(key)).pack())
    print(f"Signed {model} with {key}")
