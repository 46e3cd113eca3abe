"""The reference of `train --set`, from each recipe's settings."""

from docs.generate.applications import built_in_applications
from docs.generate.markdown import key_table, page
from edgewarden.commands.text.keys import keys_of
from training.applications import recipe_of

_INTRODUCTION = """\
[`train`](commands.md#train) takes these keys as `--set KEY=VALUE`, once for each key. `edgewarden train APP --help`
lists them too. None is needed for a first model.

Where no default is shown, or the meaning gives a rule, the value comes from the data. A set of sound with no fault in
it changes some defaults too, such as the epochs and the augmentation. What you set always holds, and the run's
`run.json` records the settings that were used."""


def settings_page() -> str:
    blocks = [_INTRODUCTION]
    for application in built_in_applications():
        settings_type = recipe_of(application).settings_type
        if settings_type:
            blocks += [f"## {application}", key_table(keys_of(settings_type), quotes_text=False)]
    return page("Training settings", blocks)
