"""Users' settings: where their paths start from, and one line for each mistake."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import tomli
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from hw.errors import InputError
from hw.text import read_text

ModelT = TypeVar("ModelT", bound=BaseModel)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


Place = Annotated[Path, AfterValidator(beside_config)]


def load_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error


def validate(model: type[ModelT], values: Mapping[str, Any], origin: object, context: object = None) -> ModelT:
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        place = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        if first["type"] == "extra_forbidden":
            known = list(_table_at(model, first["loc"][:-1]).model_fields)
            close = difflib.get_close_matches(str(first["loc"][-1]).lower(), known, n=1, cutoff=0.7)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(known)}"
            raise InputError(f"{origin}: unknown key '{place}'; {hint}") from error
        cause = "missing; add it" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, (str(origin), place, cause)))) from error


def _table_at(model: type[BaseModel], path: tuple[int | str, ...]) -> type[BaseModel]:
    for key in path:
        if isinstance(key, str):
            annotation = model.model_fields[key].annotation
            model = next(
                kind
                for kind in (*get_args(annotation), annotation)
                if isinstance(kind, type) and issubclass(kind, BaseModel)
            )
    return model
