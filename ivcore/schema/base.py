"""The strict base of every model, and the step from pydantic's errors to ours."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ivcore.schema.errors import UserError, suggestion


class Model(BaseModel):
    """Frozen, and refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, data: object, where: str = "", context: Mapping[str, Any] | None = None) -> Self:
        """Validate what a user wrote. `where` is the dotted key that it stands under."""
        try:
            return cls.model_validate(data, context=context)
        except ValidationError as error:
            raise UserError(_explain(cls, error.errors(), where)) from None


class Choice(Model):
    """A plugin's name, with its options beside it. The name alone stands for the default options."""

    model_config = ConfigDict(extra="allow")

    plugin: str = Field(min_length=1)
    """The plugin's name, as `ivcore plugins` lists it."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: object) -> object:
        return {"plugin": data} if isinstance(data, str) else data

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _keys_beside(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    """The keys allowed where the last one of `path` stands."""
    is_users_name = False
    for key in path[:-1]:
        field = None if is_users_name else model.model_fields.get(str(key))
        is_users_name = field is not None and getattr(field.annotation, "__origin__", None) is dict
        if field is not None:
            model = next(_models_in(field.annotation), model)
    return list(model.model_fields)


def _explain(model: type[BaseModel], errors: list[ErrorDetails], where: str) -> str:
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    path = error["loc"]
    # pydantic puts the names of a union's members in the path.
    parts = [str(part) for part in path if not str(part).endswith("]") and part not in ("int", "float", "str")]
    key = ".".join(filter(None, [where, *parts]))
    match error["type"]:
        case "extra_forbidden":
            problem = f"unknown key. {suggestion(str(path[-1]), _keys_beside(model, path))}"
        case "missing":
            problem = "this is required. Add it."
        case "value_error":
            problem = str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            problem = f"should be a table such as {{ key = value }}, not {error['input']!r}."
        case "tuple_type" if isinstance(error["input"], dict):
            problem = f"should be a list. As a heading, write it with double brackets: [[{key}]]."
        case "tuple_type":
            problem = f"should be a list in square brackets, not {error['input']!r}."
        case _:
            problem = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}."
    return f"{key}: {problem}" if key else problem
