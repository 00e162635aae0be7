"""An input: a number that the user sets to run the simulator."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from ivcore.schema.base import Model


class Input(Model):
    """A number that the user sets to run the simulator: varied over a range, or fixed."""

    range: tuple[float, float] | None = None
    """The lowest and the highest value."""
    scale: Literal["linear", "log"] = "linear"
    """The scale on which designs are spread and the emulator works."""
    integer: bool = False
    """Whether only whole numbers are allowed."""
    value: float | None = None
    """Hold the input at this value instead of varying it."""
    through: bool = False
    """Whether stage 2 takes this input as well as the intermediates."""
    unit: str = ""
    description: str = ""

    @field_validator("range", mode="before")
    @classmethod
    def _two_ends(cls, ends: object) -> object:
        if ends is not None and (not hasattr(ends, "__len__") or len(ends) != 2):
            raise ValueError(f"write it as [low, high], not {ends!r}.")
        return ends

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.range is not None:
            low, high = self.range
            if low > high:
                raise ValueError(f"the range is reversed. Write range = [{high:g}, {low:g}].")
            if low == high:
                raise ValueError(f"the range has no width. To fix the input, write value = {low:g}.")
            if self.scale == "log" and low <= 0:
                raise ValueError(
                    f"a log scale needs a range above zero, and this one starts at {low:g}. "
                    'Raise its lower end, or use scale = "linear".'
                )
        numbers = self.range or () if self.value is None else (self.value,)
        if self.integer and not all(number.is_integer() for number in numbers):
            raise ValueError("an integer input needs whole numbers. Round them, or remove integer = true.")
        return self
