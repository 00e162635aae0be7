"""Writes the JSON Schemas that editors use: `python -m ivcore.schema.json_schema FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from ivcore.schema.base import Model
from ivcore.schema.elements import Element
from ivcore.schema.inputs import Input
from ivcore.schema.study_file import StudyFile
from ivcore.schema.variables import Intermediate, Output

MODELS: dict[str, type[Model]] = {
    "study": StudyFile,
    "input": Input,
    "intermediate": Intermediate,
    "output": Output,
    "element": Element,
}
_ALSO_AS_TEXT = {"Choice", "Marginal", "Correlation"}


def json_schema(model: type[Model]) -> dict[str, Any]:
    schema = model.model_json_schema()
    for name in schema.get("$defs", {}).keys() & _ALSO_AS_TEXT:
        schema["$defs"][name] = {"anyOf": [{"type": "string"}, schema["$defs"][name]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    for name, model in MODELS.items():
        Path(sys.argv[1], f"{name}.schema.json").write_text(json.dumps(json_schema(model), indent=2) + "\n")
