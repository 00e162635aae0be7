"""Tables as text. The layout is recognised from the first lines, and pandas' parser reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from itertools import islice

import pandas as pd

from ivcore.runs.tables.cells import decimal_mark
from ivcore.runs.tables.headers import LINES_SEARCHED, candidates
from ivcore.schema.errors import UserError

_SPACES = " "
_DELIMITERS = ("\t", ";", ",", "|", _SPACES)
_MOST_BYTES_SEARCHED = 2**18
_FEWEST_LINES_SEARCHED = 8
# A remark, a code fence or a ruled line, but not a spreadsheet's #N/A or #DIV/0!.
_COMMENT = re.compile(rb"\n(#(?![A-Z/0]+!|N/A)|```|(?=[-=_|+: \t]*(\n|$))[|+: \t]*(---|===))[^\n]*")
_BEFORE_HEADER = re.compile(r"^\s*#+ *")


def parse(text: str, names: Collection[str]) -> tuple[list[str], pd.DataFrame, str]:
    """The header, the cells under it by line number, and the decimal mark."""
    if "\0" in text:
        raise UserError("this is not UTF-8 text. Save it as CSV, in UTF-8.")
    data = text.encode()
    lines = _first_lines(data)
    rows = {delimiter: [_cells(line, delimiter) for line in lines] for delimiter in _DELIMITERS}
    choices = [
        (likeness, index, delimiter)
        for delimiter in _DELIMITERS
        for likeness, index in candidates(rows[delimiter], names, delimiter != _SPACES)
    ]
    if not choices:
        cause = "no line names the columns" if text.strip() else "the file is empty"
        raise UserError(f"{cause}. Write the columns' names on its first line.")
    # A remark above the header may name the columns too.
    _, start, delimiter = max(choices, key=lambda choice: (choice[0], not lines[choice[1]].startswith("#"), -choice[1]))
    header = rows[delimiter][start]
    below = [row for row, line in zip(rows[delimiter], lines, strict=True) if line[:1] != "#" or row is header]
    below = below[below.index(header) + 1 :]
    decimal = decimal_mark((cell for row in below for cell in row), delimiter)
    # Blanking keeps the lines' numbers. Files that were joined end to end repeat their header.
    data = data[sum(len(line.encode()) + 1 for line in lines[: start + 1]) - 1 :]
    if any(mark in data for mark in (b"#", b"`", b"---", b"===")):
        data = _COMMENT.sub(b"\n", data)
    data = data.replace(f"\n{lines[start]}\n".encode(), b"\n\n")
    cells = _read(data, delimiter, decimal, max(map(len, [header, *below])) + 1, start + 1)
    if len(long := cells.index[cells.iloc[:, len(header) :].notna().any(axis=1)]):
        raise _uneven(long[0], "more")
    if delimiter == _SPACES and len(unsure := cells.index[cells[len(header) - 1].isna()]):
        # With no delimiter to mark an empty cell, the cells after it would move to other columns.
        every = data.split(b"\n")
        for line in unsure:
            if 0 < len(_cells(every[line - start - 1].decode(), delimiter)) < len(header):
                raise _uneven(line, "fewer")
    # A program that was killed while writing leaves a short, unended line, whose last number may have lost digits.
    unended = _cells(data[data.rfind(b"\n") + 1 :].decode(), delimiter)
    if any(unended) and any(header[len(unended) :]):
        raise UserError(f"line {cells.index[-1]} is cut short. Complete it, or remove it.")
    return header, cells.iloc[:, : len(header)], decimal


def _first_lines(data: bytes) -> list[str]:
    stream, lines = io.BytesIO(data), []
    for line in islice(stream, LINES_SEARCHED):
        lines.append(line.decode().removesuffix("\n"))
        if stream.tell() > _MOST_BYTES_SEARCHED and len(lines) >= _FEWEST_LINES_SEARCHED:
            break
    return lines


def _cells(line: str, delimiter: str) -> list[str]:
    line = _BEFORE_HEADER.sub("", line)
    if delimiter == _SPACES:
        line = line.replace("\t", " ").strip()
    elif delimiter not in line:
        return [line.strip().strip('"')]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:  # a cell too long for any table with this delimiter
        return []


def _read(data: bytes, delimiter: str, decimal: str, width: int, first_line: int) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            # A column of mixed cells is sorted out later, and newer parsers are exact without being asked.
            warnings.simplefilter("ignore")
            cells = pd.read_csv(
                # A first row of the full width stops the parser from taking surplus cells for an index.
                io.BytesIO(delimiter.join(["nan"] * width).encode() + data),
                sep=r"\s+" if delimiter == _SPACES else delimiter,
                header=None,
                names=range(width),
                decimal=decimal,
                skipinitialspace=True,
                skip_blank_lines=False,
                float_precision="round_trip",
            )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _uneven(int(line[1]) + first_line - 1, "more") from None
        raise UserError(f"not a valid table ({str(error).strip()}). Look for a stray quotation mark.") from None
    cells.index = pd.RangeIndex(first_line, first_line + len(cells), name="line")
    return cells


def _uneven(line: int, comparison: str) -> UserError:
    cure = "Write NaN for an empty cell" if comparison == "fewer" else "Look for a decimal comma or a missing name"
    return UserError(f"line {line} has {comparison} cells than there are columns' names. {cure}.")
