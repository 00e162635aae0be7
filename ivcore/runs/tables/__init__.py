"""Reads the tables that users bring, however they were saved."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ivcore.runs.tables import sheets, text
from ivcore.runs.tables.cells import numbers_in, refuse_summaries, tidied
from ivcore.runs.tables.headers import folded, is_among, matched
from ivcore.schema.errors import UserError, blamed_on

__all__ = ["json_in", "named", "numbers_in", "read_table", "reading", "refuse_summaries", "table_in"]

MOST_BYTES = 2**31
MOST_COLUMNS = 100_000
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse a file that is too large, and start any fault met while reading it with its name."""
    with blamed_on(path):
        try:
            if path.stat().st_size > MOST_BYTES:
                raise UserError(f"the file is larger than {MOST_BYTES >> 30} GB. Split it into several.")
            yield
        except OSError as error:
            raise UserError(f"cannot be read ({error.strerror or error}). Check the path.") from None
        except UnicodeDecodeError:
            raise UserError("this is not UTF-8 text. Save it as CSV, in UTF-8.") from None


def read_table(path: Path, names: Collection[str] = (), texts: Collection[str] = ()) -> pd.DataFrame:
    """A text, JSON or xlsx table, indexed by line. Each column is numbers if all its cells are, and otherwise text.

    `names` are columns that must hold numbers and `texts` ones that need not. Any may be absent. They help to find
    the header, and columns that differ from them only in case or spacing take their spelling.
    """
    with reading(path):
        table = table_in(path, [*names, *texts])
        refuse_summaries(table.drop(columns=list(texts), errors="ignore"))
        # Such a column would pass for one of the user's own, and its numbers would be lost unseen.
        absent = {folded(name): name for name in names if name not in table}
        for header in (header for header in table.columns if header not in names):
            if name := absent.get(folded(_UNIT.sub("", header))):
                raise UserError(f"the column {header!r} looks like {name}. Name it {name!r}, in the study's units.")
        for header in table.select_dtypes(exclude=["number", "bool"]).columns:
            if is_among(header, names):
                table[header] = numbers_in(table, header)
        return table


def table_in(path: Path, names: Collection[str]) -> pd.DataFrame:
    """As `read_table`, for a caller that is `reading` the file and takes columns with `numbers_in`."""
    if path.suffix.lower() in (".xls", ".ods"):
        raise UserError("this kind of workbook cannot be read. Save it as .xlsx or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        header, cells, decimal = sheets.parse(path, names)
    elif path.suffix.lower() == ".json":
        header, cells, decimal = _from_rows(json_in(path))
    else:
        header, cells, decimal = text.parse(path.read_text(encoding="utf-8-sig"), names)
    untidy = cells.select_dtypes(exclude=["number", "bool"])
    cells = cells.copy(deep=False)
    for position, column in untidy.items():
        cells[position] = tidied(column, decimal)
    table = named(cells.set_axis(header, axis=1).dropna(how="all"), names)
    if table.empty:
        raise UserError("there are no rows under the columns' names. Add some.")
    table.attrs["decimal"] = decimal
    return table


def json_in(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"not valid JSON ({error}). Mend what writes it.") from None


def _from_rows(rows: object) -> tuple[list[str], pd.DataFrame, str]:
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise UserError('a table in JSON is a list of rows, as in [{"rate": 0.5}]. Write it so, or as CSV.')
    cells = pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="row"))
    return list(cells.columns), cells, "."


def named(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The columns that have a name, spelt as in `names`. Only an unwanted name may repeat, and is then left out."""
    if table.shape[1] > MOST_COLUMNS:
        raise UserError(f"there are more than {MOST_COLUMNS:,} columns. Give such large fields as NetCDF or zarr.")
    names = dict.fromkeys(names)
    headers = matched([str(header).strip() for header in table.columns], names)
    counts = Counter(headers)
    for header, count in counts.items():
        if header and count > 1 and (not names or is_among(header, names)):
            raise UserError(f"two columns are named {header!r}. Remove or rename one.")
    return table.set_axis(headers, axis=1).loc[:, [bool(header) and counts[header] == 1 for header in headers]]
