"""The subcommands of `edgewarden`: where each lives, its group in the help, and its examples."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple


class Command(NamedTuple):
    """A function with this name in a module of `edgewarden`. The function's docstring is the command's help."""

    name: str
    module: str
    examples: list[str]  # what follows the name

    def load(self) -> Callable[..., None]:
        return resolve_name(f"edgewarden.{self.module}:{self.name}")

    @property
    def example_lines(self) -> list[str]:
        return [f"edgewarden {self.name} {example}".rstrip() for example in self.examples]


_BROKER = "--broker mqtts://plant"
GROUPS = {
    "Try it without a machine": [
        Command("demo", "demo.command", ["", "conveyor --seconds 60"]),
        Command("simulate", "commands.simulate", ["scalpel --out sim"]),
    ],
    "Learn what is normal": [
        Command(
            "learn",
            "commands.learn",
            ["--config device.toml", f"mill-3 --minutes 2 --add {_BROKER}", "recordings/normal --out site.baseline"],
        ),
        Command(
            "baseline",
            "commands.baselines",
            [
                f"mill-3 --confirm {_BROKER}",
                f"mill-3 --export site.baseline {_BROKER}",
                "--config device.toml --restore site.baseline",
            ],
        ),
        Command("normal", "commands.baselines", [f"mill-3 {_BROKER}", "--config device.toml --undo"]),
    ],
    "Make a model": [
        Command("record", "commands.record", ["--label stable --seconds 20 --config device.toml"]),
        Command("inspect", "commands.inspect", ["recordings", "model.ewb --json", "site.baseline"]),
        Command(
            "train",
            "commands.train",
            ["scalpel recordings --out run --normal stable", "scalpel marked --init run --out run2 --set epochs=8"],
        ),
        Command("quantize", "commands.quantize", ["run --out model.ewb --key site.key"]),
    ],
    "Check a model": [
        Command(
            "evaluate",
            "commands.evaluate",
            ["model.ewb other-day", "new.ewb other-day --against model.ewb", "site.baseline other-day --normal good"],
        ),
        Command(
            "replay",
            "commands.replay",
            [
                "model.ewb shift.wav --report shift.html",
                "model.ewb recordings --config device.toml --json",
                "model.ewb shift.wav --baseline site.baseline",
                "site.baseline shift.wav",
            ],
        ),
        Command("bench", "commands.bench", ["model.ewb"]),
    ],
    "Sign and install it": [
        Command("keygen", "commands.signing", ["--out site"]),
        Command("sign", "commands.signing", ["model.ewb --key site.key"]),
        Command(
            "flash",
            "commands.flashing",
            ["model.ewb --config device.toml", f"model.ewb --key site.key --all {_BROKER}"],
        ),
        Command(
            "rollback",
            "commands.flashing",
            ["--config device.toml", f"--key site.key --device cart-07 {_BROKER}"],
        ),
        Command("rotate", "commands.flashing", [f"next.key --key site.key --all {_BROKER}"]),
    ],
    "Run a device": [
        Command("doctor", "commands.doctor", ["--config device.toml"]),
        Command("run", "commands.run", ["--config device.toml"]),
        Command("scanpath", "commands.scanpath", ["--out path.csv --radius-mm 400"]),
    ],
    "Answer alarms": [
        Command("watch", "commands.watch", [_BROKER]),
        Command("ack", "commands.alarms", [f"cart-07 {_BROKER}", "--config device.toml"]),
        Command("shelve", "commands.alarms", [f"cart-07 --minutes 15 {_BROKER}"]),
        Command("reset", "commands.alarms", [f"cart-07 {_BROKER}", "--config device.toml"]),
        Command("standby", "commands.alarms", [f"cart-07 {_BROKER}", f"cart-07 --end {_BROKER}"]),
        Command(
            "tune",
            "commands.tune",
            [f"cart-07 --sensitivity 3 --preview {_BROKER}", "--config device.toml --confirm-ms 200"],
        ),
    ],
    "Learn from alarms": [
        Command("evidence", "commands.alarms", [f"cart-07 ID {_BROKER}"]),
        Command("mark", "commands.feedback", [f"cart-07 --wrong {_BROKER}"]),
        Command("collect", "commands.feedback", [f"scalpel --out marked --all {_BROKER}"]),
    ],
}
COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
