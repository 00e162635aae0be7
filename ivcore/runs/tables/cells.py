"""Numbers as programs and spreadsheets spell them."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

# Fortran fills a field with stars when its number does not fit.
_ABSENT = re.compile(r"|[+-]?nan|n/?a|null|none|\*+|#(n/a|div/0!|num!|value!|ref!)", re.IGNORECASE)
# It also drops the E before an exponent of three digits.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]?\d)|(?<=\.\d)(?=[+-]\d{3}$)|(?<=\d\d)(?=[+-]\d{3}$)")
_WITH_COMMA = re.compile(r"[+\-\u2212]?\d*,\d+([eEdD][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9]\d{0,2},\d{3}")
_LAST_ROWS = 50
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(mean|average|median|sd|std|stdev|min(imum)?|max(imum)?|count):?", re.IGNORECASE)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """A comma, if these cells show that it cannot be separating thousands."""
    commas = [cell for cell in cells if "," in cell and _WITH_COMMA.fullmatch(cell)]
    return "," if any(delimiter == ";" or not _MAYBE_THOUSANDS.fullmatch(cell) for cell in commas) else "."


def _number(cell: object, decimal: str) -> float:
    if isinstance(cell, int | float):
        return float(cell)
    text = "" if cell is None or cell is pd.NA else str(cell).strip().replace("\u2212", "-")
    if _ABSENT.fullmatch(text):
        return math.nan
    if "_" in text or (decimal == "," and "." in text):
        raise ValueError(text)
    text = text.replace(decimal, ".")
    return float(_FORTRAN_EXPONENT.sub("e", text) if "." in text or "d" in text.lower() else text)


def tidied(column: pd.Series, decimal: str) -> pd.Series:
    """A column that the parser left as text: as numbers if every cell is one, and otherwise without padding."""
    try:
        return pd.Series([_number(cell, decimal) for cell in column.tolist()], column.index, dtype=float)
    except (ValueError, OverflowError):
        return column.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)


def numbers_in(table: pd.DataFrame, header: str) -> Array:
    """A column that must hold numbers. Empty cells are NaN."""
    column = table[header]
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    decimal = table.attrs.get("decimal", ".")
    values = []
    for place, cell in column.items():
        try:
            values.append(_number(cell, decimal))
        except (ValueError, OverflowError):
            cure = "Write a plain number there, or leave the cell empty."
            if re.fullmatch(r"[+-]?[\d.,' \xa0\u202f]+", str(cell)):
                cure = "Write every number with the same decimal mark, a point if in doubt, and no thousands separator."
            elif not values:
                cure += " If this row gives units, remove it."
            raise UserError(f"{_cell_at(table, header, place, cell)}, which is not clearly a number. {cure}") from None
    return np.array(values, dtype=float)


def refuse_summaries(table: pd.DataFrame) -> None:
    """A spreadsheet's row of totals or means has a number in every column, and would pass for one more run."""
    for header, column in table.tail(_LAST_ROWS).select_dtypes(exclude=["number", "bool"]).items():
        labels = column.dropna().astype(str).drop_duplicates(keep=False)
        is_total, is_statistic = labels.str.fullmatch(_TOTAL), labels.str.fullmatch(_STATISTIC)
        # Among names, "mean" may well be that of a scenario. Under numbered rows it is not.
        others = labels[~(is_total | is_statistic)]
        is_numbered = len(others) > 0 and all(others.str.fullmatch(r"\d+(\.0)?"))
        for place, label in labels[is_total | (is_statistic & is_numbered)].items():
            raise UserError(f"{_cell_at(table, header, place, label)}, so it seems to sum up other rows. Remove it.")


def _cell_at(table: pd.DataFrame, header: object, place: object, cell: object) -> str:
    return f"{table.index.name or 'row'} {place}: {header} is {str(cell)[:60]!r}"
