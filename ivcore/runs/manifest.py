"""The root attributes of `runs.zarr`: its format, and which array holds what."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ivcore.runs.provenance import Provenance
from ivcore.schema.base import Model
from ivcore.schema.errors import check_version

FORMAT = "ivcore-runs"
VERSION = 1


class StoredVariable(Model):
    array: str
    dimensions: dict[str, str]
    """The array of labels for each dimension, in order."""


class Manifest(Model):
    """Keys are the user's names; values name arrays."""

    provenance: Provenance
    inputs: dict[str, str]
    variables: dict[str, StoredVariable] = Field(default_factory=dict)

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any], path: Path) -> Self:
        if attributes.get("format") != FORMAT:
            raise ValueError("it holds something else")
        check_version(path, attributes["version"], VERSION)
        return cls.model_validate_json(attributes["manifest"])

    def attributes(self) -> dict[str, Any]:
        # As text, because NetCDF takes no nested attribute and users convert the store with xarray.
        return {"format": FORMAT, "version": VERSION, "manifest": self.model_dump_json()}
