"""What the user believes of the inputs. No run, fit or wave depends on it."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from ivcore.schema.base import Model
from ivcore.schema.errors import listing, suggestion

Kind = Literal["uniform", "log-uniform", "normal", "log-normal", "truncated-normal", "triangular", "beta", "fixed"]

_ENDS = ("min", "max")
# For each kind, the sets of parameters that define it, and whether it has ends.
_PARAMETERS: dict[str, tuple[list[tuple[str, ...]], bool]] = {
    "uniform": ([()], True),
    "log-uniform": ([()], True),
    "normal": ([("mean", "sd")], False),
    "log-normal": ([("mean", "sd"), ("median", "log_sd")], False),
    "truncated-normal": ([("mean", "sd")], True),
    "triangular": ([("mode",)], True),
    "beta": ([("alpha", "beta")], True),
    "fixed": ([("value",)], False),
}
_CALL = re.compile(r"\s*([\w -]+?)\s*(?:\((.*)\))?\s*", re.DOTALL)


def _letters(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold())


def _usage(kind: str) -> str:
    sets, has_ends = _PARAMETERS[kind]
    forms = (", ".join(f"{name}=..." for name in names + _ENDS * has_ends) for names in sets)
    ends = "; min and max are the input's range unless given" * has_ends
    return f"Write {' or '.join(f'{kind}({form})' for form in forms)}{ends}."


def _kind(name: object) -> str:
    for kind in _PARAMETERS:
        if _letters(kind) == _letters(str(name)):
            return kind
    raise ValueError(f"there is no distribution {name!r}. {suggestion(str(name), _PARAMETERS)}")


def _keys(text: str) -> dict[str, str]:
    """From `normal(mean=1, sd=0.2)`."""
    if not (call := _CALL.fullmatch(text)):
        raise ValueError(f"cannot read {text!r}. Write it as normal(mean=1, sd=0.2).")
    keys = {"kind": _kind(call[1])}
    for argument in filter(str.strip, (call[2] or "").split(",")):
        name, equals, value = map(str.strip, argument.partition("="))
        if not equals or name in keys:
            raise ValueError(f"name each parameter of {text.strip()!r} once. {_usage(keys['kind'])}")
        keys[name] = value
    return keys


class Marginal(Model):
    """The distribution of one input, in its own units. It may be written as text: "normal(mean=1, sd=0.2)"."""

    kind: Kind
    mean: float | None = None
    """Of the input itself, for a log-normal too; for a truncated normal, before it is cut."""
    sd: float | None = Field(default=None, gt=0)
    """In the same sense as the mean."""
    median: float | None = Field(default=None, gt=0)
    log_sd: float | None = Field(default=None, gt=0, le=10)
    """The sd of the input's natural logarithm."""
    mode: float | None = None
    alpha: float | None = Field(default=None, gt=0)
    beta: float | None = Field(default=None, gt=0)
    value: float | None = None
    min: float | None = None
    """By default the lower end of the input's range."""
    max: float | None = None
    """By default the upper end of the input's range."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: object) -> object:
        if isinstance(data, str):
            return _keys(data)
        return data | {"kind": _kind(data["kind"])} if isinstance(data, dict) and "kind" in data else data

    @property
    def parameters(self) -> dict[str, float]:
        return {name: value for name, value in self if name != "kind" and value is not None}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        sets, has_ends = _PARAMETERS[self.kind]
        given = set(self.parameters) - set(_ENDS * has_ends)
        nearest = set(max(sets, key=lambda names: len(given & set(names))))
        if extra := given - nearest:
            cut = " To cut it off, use truncated-normal." * (self.kind == "normal" and bool(extra & set(_ENDS)))
            raise ValueError(f"{listing(sorted(extra))} does not belong here. {_usage(self.kind)}{cut}")
        if missing := nearest - given:
            raise ValueError(f"{listing(sorted(missing))} is missing. {_usage(self.kind)}")
        for name in {"log-uniform": _ENDS, "log-normal": ("mean",)}.get(self.kind, ()):
            if self.parameters.get(name, 1) <= 0:
                raise ValueError(f"{name} must be above 0 for a {self.kind}. Give the input's value, not its log.")
        if self.min is not None and self.max is not None:
            if self.min >= self.max:
                raise ValueError(f"min is {self.min:g} and max is {self.max:g}. Put min below max.")
            if self.mode is not None and not self.min <= self.mode <= self.max:
                raise ValueError(f"mode is {self.mode:g}. Put it between min and max, {self.min:g} and {self.max:g}.")
        return self

    def within(self, low: float, high: float) -> "Marginal":
        """With the ends that were left out taken from the input's range."""
        ends = {"min": low, "max": high} if _PARAMETERS[self.kind][1] else {}
        return Marginal.parse({"kind": self.kind} | ends | self.parameters)

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(f'{name}={value:g}' for name, value in self.parameters.items())})"


class Correlation(Model):
    """How two inputs go together. It may be written as text: "rate, depth = 0.6"."""

    inputs: tuple[str, str]
    value: float = Field(gt=-1, lt=1)
    """The correlation of their normal scores, which for normal inputs is the usual one."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: object) -> object:
        if not isinstance(data, str):
            return data
        names, _, value = data.rpartition("=")
        if names.count(",") != 1:
            raise ValueError(f'cannot read {data!r}. Write it as "rate, depth = 0.6".')
        return {"inputs": [name.strip() for name in names.split(",")], "value": value.strip()}

    @model_validator(mode="after")
    def _two_inputs(self) -> Self:
        if self.inputs[0] == self.inputs[1]:
            raise ValueError(f"{self.inputs[0]} is named twice. Name two different inputs.")
        return self


class DistributionSettings(Model):
    """The distribution of the inputs. One that is not named is uniform over its range, on its own scale."""

    inputs: dict[str, Marginal] = Field(default_factory=dict)
    correlations: tuple[Correlation, ...] = ()
    table: str = ""
    """A file of samples, a row each, with a column for each input that it covers."""

    def __bool__(self) -> bool:
        return bool(self.inputs or self.correlations or self.table)
