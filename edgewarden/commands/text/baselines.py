"""What a baseline holds, as text."""

from edge_app.core.payloads import BaselineReport
from edgewarden.commands.text.figures import as_table
from edgewarden.printable import printable
from edgewarden.units import counted, duration, kilohertz
from firmware.manifest import UNUSUAL

_LONGEST_MESSAGE = 1000
_STATUSES = {"confirmed": "confirmed", "provisional": f"provisional: it raises no '{UNUSUAL}' until it is confirmed"}


def describe_contents(report: BaselineReport) -> str:
    states = counted(report["states"], "operating state")
    return f"{duration(report['heard_s'])} of sound in {states}, up to {kilohertz(report['top_hz'])}"


def baseline_table(report: BaselineReport) -> str:
    rows = {
        "Baseline": f"{printable(report['version'])}, {_STATUSES[report['status']]}",
        "Learnt": printable(f"{report['time']} by {report['by']}"),
        "Holds": describe_contents(report),
    }
    additions = [
        {"Added": printable(f"{each['time']} by {each['by']}, id {each['id']}")} for each in report["additions"]
    ]
    return "\n".join(map(as_table, (rows, *additions)))


def describe_monitor_baseline(name: str, report: BaselineReport) -> str:
    tables = [as_table({"Monitor": printable(name)})]
    tables.append(as_table({"Baseline": "none"}) if report["status"] == "none" else baseline_table(report))
    if "learning_left_s" in report:
        tables.append(as_table({"Learning": f"{duration(report['learning_left_s'])} to go"}))
    elif outcome := report["last_learning"]:
        tables.append(as_table({"Last learning": printable(outcome["message"], _LONGEST_MESSAGE)}))
    return "\n".join(tables)
