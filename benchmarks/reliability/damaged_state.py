"""The real `edgewarden run` on a state folder whose files are flipped, cut or emptied in turn.

python -m benchmarks.reliability.damaged_state [--cases 500] [--seed 1]

Half of the cases start from the folder that the first release wrote, and half from one that this code has written.
Both hold simulated data. Each case is a fork of this process, which saves the imports and nothing else.
"""

import json

import typer

from tests.support.damaged_state import count_outcomes


def main(cases: int = 500, seed: int = 1) -> None:
    print(json.dumps(count_outcomes(cases, seed)))


if __name__ == "__main__":
    typer.run(main)
