"""The `bench` command, which times a model's steps."""

import json
from typing import Annotated

import typer

from edge_app.config.monitor import MonitorConfig
from edge_app.offline import timing
from edge_app.offline.autotune import Tuner
from edgewarden.commands.options import AsJson, Model
from firmware.bundle import read_bundle


def bench(
    model: Model,
    threads: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="The threads for inference.")] = 1,
    steps: Annotated[int, typer.Option(min=1, max=10_000_000, metavar="N", help="How many steps to time.")] = 5000,
    as_json: AsJson = False,
) -> None:
    """Time a whole step on this machine, from new input to decision."""
    bundle = read_bundle(model)
    figures = timing.bench(bundle, threads, steps)
    alone = MonitorConfig.model_validate({"name": "alone", "source": "alsa:any"})
    tuner = Tuner([alone], {alone.name: bundle})
    hop_ms = tuner.longer_hop_ms(alone.name) or figures["hop_ms"]
    chosen = {"threads": tuner.threads(alone.name), "hop_ms": hop_ms}
    figures["chosen"] = chosen
    step_ms = figures["step_ms"]
    text = (
        f"Step: p50 {step_ms['p50']} ms, p99 {step_ms['p99']} ms, max {step_ms['max']} ms over {steps} steps. "
        f"New input comes every {figures['hop_ms']:g} ms, and the budget is {figures['budget_ms']:g} ms.\n"
        f"As the only monitor here, it would get threads = {chosen['threads']} and a hop of {chosen['hop_ms']:g} ms."
    )
    print(json.dumps(figures) if as_json else text)
