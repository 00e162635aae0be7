"""Tables in Excel workbooks."""

import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ivcore.runs.tables.cells import decimal_mark
from ivcore.runs.tables.headers import LINES_SEARCHED, candidates
from ivcore.schema.errors import UserError

MOST_UNPACKED_BYTES = 2**30


def parse(path: Path, names: Collection[str]) -> tuple[list[str], pd.DataFrame, str]:
    """The header, the cells under it by row number, and the decimal mark, from the sheet that has the names."""
    found = []
    for title, sheet in _sheets(path).items():
        head = sheet.head(LINES_SEARCHED).to_numpy()
        rows = [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in head]
        if choices := list(candidates(rows, names)):
            likeness, start = max(choices, key=lambda choice: (choice[0], -choice[1]))
            found.append((likeness[:2], title, rows[start:], sheet.iloc[start + 1 :]))
    if not found:
        raise UserError("no row names the columns. Write their names in the first row.")
    found.sort(key=lambda entry: entry[0], reverse=True)
    best, title, rows, cells = found[0]
    if len(found) > 1 and found[1][0] == best:
        raise UserError(f"the sheets {title!r} and {found[1][1]!r} could both be the table. Save each by itself.")
    cells.index = (cells.index + 1).rename("row")
    return rows[0], cells, decimal_mark((cell for row in rows[1:] for cell in row), "")


def _sheets(path: Path) -> dict[str, pd.DataFrame]:
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings():
            if sum(member.file_size for member in archive.infolist()) <= MOST_UNPACKED_BYTES:
                warnings.simplefilter("ignore")  # of styles and extensions, which hold no numbers
                return pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="openpyxl")
    except (zipfile.BadZipFile, LookupError, ValueError, SyntaxError) as error:
        raise UserError(f"not a readable workbook ({error}). Save it again, as .xlsx or CSV.") from None
    raise UserError(f"the workbook unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB. Save it as CSV.")
