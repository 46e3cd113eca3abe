"""The example in docs/project/architecture.md, added to a copy of the source as that page says."""

import json
import re
import shutil
from pathlib import Path

import soundfile

from tests.support.processes import edgewarden
from training.scalpel.simulator import RATE_HZ

ROOT = Path(__file__).parents[2]


def test_two_files_and_two_lines_make_an_application(scalpel_model, cut, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for package in ("edgewarden", "quantize", "training", "edge_app", "firmware", "hw"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for name, code in re.findall(
        r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/project/architecture.md").read_text(), re.S
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    listed = {
        "edge_app": ("APPLICATIONS = {", 'APPLICATIONS = {"pump": "edge_app.pump:Pump",'),
        "training": (
            "_LISTED: tuple[Recipe, ...] = (",
            "from training.pump.recipe import PumpRecipe\n_LISTED = (PumpRecipe(),",
        ),
    }
    for package, change in listed.items():
        (path := tmp_path / package / "applications.py").write_text(path.read_text().replace(*change))
    soundfile.write(tmp_path / "cut.wav", cut, RATE_HZ)
    brief = ("--set=epochs=3", "--set=learning_rate=0.03", "--set=onsets=10")
    edgewarden("train", "pump", scalpel_model.data, "--out", "run", *brief, cwd=tmp_path)
    edgewarden("quantize", "run", "--out", "pump.ewb", cwd=tmp_path)
    events = map(json.loads, edgewarden("replay", "pump.ewb", "cut.wav", "--json", cwd=tmp_path).splitlines())
    (alarm,) = (event for event in events if event["kind"] == "alarm")
    assert alarm["message"] == "The pump sounds like 'too_fast'."
    assert 1.5 < alarm["at_s"] < 2.1
