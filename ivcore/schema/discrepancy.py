"""How far a variable of the simulator may lie from its counterpart in the real system."""

from typing import Self

from pydantic import Field, model_validator

from ivcore.schema.base import Model

CORRELATION = 0.9


class Discrepancy(Model):
    """Of an intermediate it is internal, and reaches the outputs through stage 2. Of an output it is external."""

    sd: float | None = Field(default=None, gt=0)
    """In the variable's own units, for each element."""
    relative_sd: float | None = Field(default=None, gt=0, le=10)
    """As a share of each element's value: 0.1 is 10%."""
    correlation: float = Field(default=CORRELATION, ge=0, le=1)
    """Between the discrepancies of any two elements."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.sd is None) == (self.relative_sd is None):
            raise ValueError("give either sd, in the variable's units, or relative_sd, as a share of its value.")
        return self
