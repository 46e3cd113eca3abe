import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

DOCS = Path(__file__).parents[2] / "docs"


@cache
def _validator(name):
    """Stricter than the published one, which leaves room for later fields: every field must be documented."""
    schema = json.loads((DOCS / "reference" / "schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema | {"unevaluatedProperties": False})


def checked(topic, payload):
    _validator(topic.rpartition("/")[2]).validate(payload)
    return payload
