"""Reads users' settings, with paths that start from their file, and tells a mistake in one line."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import tomli
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import PydanticCustomError

from hw.errors import InputError
from hw.text import read_text

_UNKNOWN_KEY = ("extra_forbidden", "unknown_key")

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
    """`origin` begins the message of the InputError for a mistake."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        raise InputError(": ".join(filter(None, (str(origin), first_mistake(error, model))))) from error


def first_mistake(error: ValidationError, model: type[BaseModel], skipped_parts: int = 0) -> str:
    """One line. `skipped_parts` of its place lie above the model, as a union's tag does."""
    # A misspelt key also shows up as a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda found: found["type"] not in _UNKNOWN_KEY)
    path = first["loc"][skipped_parts:]
    place = ".".join(str(part + 1) if isinstance(part, int) else part for part in path)
    if first["type"] in _UNKNOWN_KEY:
        known = first.get("ctx", {}).get("known") or list(_table_at(model, path[:-1]).model_fields)
        close = difflib.get_close_matches(str(path[-1]).lower(), known, n=1, cutoff=0.7)
        hint = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(known)}"
        return f"unknown key '{place}'; {hint}"
    cause = "missing; add it" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def unknown_key(path: Sequence[int | str], known: Sequence[str]) -> ValidationError:
    """For a validator to raise, where a table has more keys than its model has fields."""
    mistake = PydanticCustomError("unknown_key", "unknown key", {"known": list(known)})
    return ValidationError.from_exception_data("", [{"type": mistake, "loc": tuple(path), "input": None}])


def check_part(model: type[BaseModel], table: Mapping[str, Any]) -> None:
    """For a validator: check those of a table's keys that are this other model's."""
    try:
        model.model_validate({key: value for key, value in table.items() if key in model.model_fields})
    except ValidationError as error:
        for found in error.errors():
            if found["type"] == "extra_forbidden":  # the outer model could not tell the keys of this inner table
                raise unknown_key(found["loc"], list(_table_at(model, found["loc"][:-1]).model_fields)) from error
        raise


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
