"""The bundles and inputs of the first release, for tests that need a real model and no training."""

from tests.support.paths import RELEASED

INPUTS = {path.stem: path for path in sorted((RELEASED / "inputs").iterdir())}
BUNDLES = {application: RELEASED / "bundles" / f"{application}.ewb" for application in INPUTS}
