"""The `inspect` command, which describes a bundle, a baseline, a run or a data set."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge_app.core.baseline.record import Baseline, is_baseline_file, read_baseline
from edge_app.service.baselines import describe_baseline
from edgewarden.commands.options import AsJson
from edgewarden.commands.text.baselines import baseline_table
from edgewarden.commands.text.bundles import describe_bundle
from edgewarden.commands.text.figures import as_table, headline
from edgewarden.commands.training_options import Normal, Unlabelled
from edgewarden.printable import printable
from firmware.bundle import read_bundle
from hw.errors import InputError
from hw.sound_file import SUFFIXES as SOUND_SUFFIXES
from training.run import INFO, REPORT, Run

_LONGEST_LINE = 5000


def inspect(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A bundle, a baseline, a folder from `train`, or a data set.")
    ],
    app: Annotated[
        str | None,
        typer.Option("--app", metavar="APP", help="The application to check a data set for. By default, a guess."),
    ] = None,
    normal: Normal = None,
    unlabelled: Unlabelled = None,
    as_json: AsJson = False,
) -> None:
    """Describe a data set, a training run, a bundle or a baseline.

    For a data set, it counts what each label and split holds, and gives the warnings of `train` without training. The
    exit status is 1 if `train` would refuse the data. For a bundle, it shows the alarm rule and the figures that were
    measured at its release.
    """
    is_run = (path / INFO).is_file()
    is_data = not is_run and (path.is_dir() or path.suffix.lower() in SOUND_SUFFIXES)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_data:
        _inspect_data(path, app, normal or [], unlabelled, as_json)
    elif app or normal or unlabelled:
        raise InputError(f"{path}: is not a data set; leave out --app, --normal and --unlabelled")
    elif is_run:
        _inspect_run(Run.open(path), as_json)
    elif is_baseline_file(path):
        _inspect_baseline(read_baseline(path), as_json)
    else:
        bundle = read_bundle(path)
        fields = {**bundle.manifest.model_dump(), "signed": bundle.signature is not None}
        print(json.dumps(fields) if as_json else describe_bundle(bundle))


def _inspect_data(data: Path, app: str | None, normal: list[str], unlabelled: str | None, as_json: bool) -> None:
    from edgewarden.commands.text.data_sets import describe_data  # these need the `train` extra
    from edgewarden.data_summary.summary import summarize_data

    summary = summarize_data(data, app, normal, unlabelled)
    if as_json:
        print(json.dumps(summary.as_json()))
    else:
        for line in describe_data(summary):
            print(printable(line, _LONGEST_LINE), flush=True)
    if summary.check.refusal:
        raise InputError(f"`train {summary.application}` would stop: {summary.check.refusal}")


def _inspect_baseline(baseline: Baseline, as_json: bool) -> None:
    report = describe_baseline(baseline)
    fields = {key: value for key, value in report.items() if key != "last_learning"}  # which only a device has
    print(json.dumps({"kind": "baseline", **fields}) if as_json else baseline_table(report))


def _inspect_run(run: Run, as_json: bool) -> None:
    info = run.info
    if as_json:
        print(info.model_dump_json())
        return
    validation = info.figures.get("validation")
    faults = ", with invented faults" if info.invented else ""
    rows = {
        "Run": f"{run.folder}, {info.application}",
        "Trained on": f"{info.data} data",
        "Normal": ", ".join(info.normal),
        "Faults": ", ".join(label for label in info.labels if label not in info.normal),
        "Validation": f"{headline(validation)} in float{faults}" if validation else "",
        "Report": str(run.folder / REPORT),
    }
    print(as_table(rows))
