"""The `train` command. It imports the `train` extra only when it is called."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.text.figures import headline
from edgewarden.commands.training_options import App, Data, Normal, Unlabelled
from firmware.atomic import new_folder
from hw.errors import InputError

_LONGEST_LIMIT_S = 86_400


def train(
    app: App,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the network and its report.")],
    normal: Normal = None,
    noise: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own noise, to mix in.")] = None,
    init: Annotated[Path | None, typer.Option(metavar="RUN", help="Start from this run, and its data.")] = None,
    also: Annotated[
        list[Path] | None, typer.Option("--with", metavar="DIR", help="An earlier set to learn from too. Repeatable.")
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="With --init: take its weights, but not its data.")] = False,
    unlabelled: Unlabelled = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A training setting. Repeatable.")
    ] = None,
    normal_for: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=SECONDS", help="Sound that is normal only for so long. Repeatable."),
    ] = None,
) -> None:
    """Train a network on labelled recordings.

    If it is interrupted, the same command goes on from where it stopped.
    """
    from training.applications import recipe_of
    from training.checkpoint import checkpoints_beside
    from training.request import TrainingRequest
    from training.run import REPORT, Run, Source
    from training.sources import choose_sources

    recipe = recipe_of(app)
    values = dict(map(_key_and_value, settings or ()))
    limits_s = dict(map(_label_and_limit, normal_for or ()))
    start = Run.open(init) if init else None
    if start and start.info.application != app:
        raise InputError(f"{init}: is a run of {start.info.application}; give --init a run of {app}")
    sources = choose_sources(Source(path=data, unlabelled=unlabelled), also or (), start, alone)
    with checkpoints_beside(out) as checkpoints, new_folder(out) as folder:
        request = TrainingRequest(sources, normal or (), noise, start, values, checkpoints, limits_s)
        info = recipe.train(request, folder).info
        absolute = [source.model_copy(update={"path": source.path.resolve()}) for source in sources]
        Run(folder, info.model_copy(update={"sources": absolute})).save_info()
    faults = ", with invented faults" if info.invented else ""
    print(f"{headline(info.figures['validation'])} on {info.data} validation data{faults}. Report: {out / REPORT}")


def _key_and_value(given: str) -> tuple[str, str]:
    key, equals, value = given.partition("=")
    if not equals:
        raise InputError(f"--set {given}: write it as KEY=VALUE")
    return key.strip(), value.strip()


def _label_and_limit(given: str) -> tuple[str, float]:
    label, _, seconds = given.rpartition("=")
    with suppress(ValueError):
        if label.strip() and 0 < float(seconds) <= _LONGEST_LIMIT_S:
            return label.strip(), float(seconds)
    raise InputError(
        f"--normal-for {given}: write it as LABEL=SECONDS, with more than 0 and at most {_LONGEST_LIMIT_S}"
    )
