"""A study's beliefs: those in its file, and the rows of its table of observations."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ivcore.schema.beliefs import Beliefs, Constraint, Observation
from ivcore.schema.elements import Element, label_text
from ivcore.schema.errors import UserError, blamed_on, listing, suggestion

if TYPE_CHECKING:
    from ivcore.study.folder import Study

_NUMBERS = [key for key in Observation.model_fields if key != "element"]
_NAMES = ["element", "variable", "at"]
_AN_ERROR = re.compile(r"sd$|discrep", re.IGNORECASE)


def read_beliefs(study: "Study") -> tuple[Beliefs, list[str]]:
    """The beliefs, and a sentence on any rows of the table that have no value."""
    file, rows, notes = study.file, list[Observation](), []
    with blamed_on(study.file_path):
        for section, listed in (("constraints", file.constraints), ("observations", file.observations)):
            with blamed_on(section):
                for belief in listed:
                    _check_variable(belief, study)
    if file.match.table:
        rows, skipped = _read_observations(study.root / file.match.table, study)
        if skipped:
            count = f"{len(skipped):,} of {len(skipped) + len(rows):,}"
            notes.append(f"Skipped {count} observations in {file.match.table}, with no value: line {listing(skipped)}.")
    return file.beliefs(tuple(rows)).model_copy(update={"discrepancies": study.specification.discrepancies}), notes


def _check_variable(belief: Constraint | Observation, study: "Study") -> None:
    known = study.specification.variables
    if (name := Element.from_text(belief.element, known).variable) not in known:
        raise UserError(f"{belief.element}: no variable {name!r}. {suggestion(name, known)}")


def _read_observations(path: Path, study: "Study") -> tuple[list[Observation], list[int]]:
    import numpy as np
    import pandas as pd

    from ivcore.runs.tables import read_table
    from ivcore.schema.columns import labels_of

    table = read_table(path, _NUMBERS, _NAMES)
    found, skipped = [], []
    with blamed_on(path):
        if "value" not in table or ("element" in table) == ("variable" in table):
            raise UserError("it needs a column `value`, and either `element` or `variable` and `at`. Name them so.")
        # Other columns are the user's own, but a misspelt error would be lost unseen.
        for header in (name for name in table.columns if _AN_ERROR.search(name) and name not in _NUMBERS):
            raise UserError(f"there is no key {header!r}. {suggestion(header, _NUMBERS)}")
        for line, row in zip(table.index, table.to_dict("records"), strict=True):
            cells = {key: row[key] for key in (*_NAMES, *_NUMBERS) if key in row and not pd.isna(row[key])}
            if "value" not in cells:
                skipped.append(line)
                continue
            if isinstance(at := cells.pop("at", ""), datetime):
                (at,) = labels_of(np.array([at], dtype="datetime64[us]"))
            if (name := cells.pop("variable", cells.get("element"))) is not None:
                at = label_text(str(at))
                cells["element"] = str(Element(variable=str(name).removesuffix(f"[{at}]"), at=at))
            with blamed_on(f"line {line}"):
                found.append(Observation.parse(cells))
                _check_variable(found[-1], study)
    return found, skipped
