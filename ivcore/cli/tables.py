"""Prints a command's table, and writes it where `--out` says."""

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ivcore.cli.terminal import printable, say, warn

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 40
_MOST_ROUNDED_ROWS = 200
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def show_table(table: "pd.DataFrame", out: Path | None = None, most_rows: int = MOST_ROWS) -> None:
    """Print the first rows of `table`, without its index, and write all of it to `out`."""
    if out is not None:
        _write(table, out)
    shown = table.head(most_rows)
    columns = [_column(str(name), values) for name, values in shown.items()]
    for cells in zip(*columns, strict=True):
        say("  ".join(cells).rstrip())
    if len(table) > most_rows:
        hint = "" if out else " Write them all with --out FILE.csv."
        say(f"... and {len(table) - most_rows:,} more rows.{hint}")
    if out is not None:
        warn(f"Wrote {out}")


def show_points(table: "pd.DataFrame", out: Path | None) -> None:
    """Points at which the user is to run the simulator."""
    show_table(table, out)
    if out is None and len(table):
        warn("These are rounded. For every digit, give the same command with --out FILE.csv.")


def show_rounded(table: "pd.DataFrame", decimals: int | dict[str, int] = 3) -> None:
    rounded = table.round(decimals)
    # Adding 0 turns -0 into 0.
    show_table(rounded.assign(**(rounded.select_dtypes(float) + 0)), most_rows=_MOST_ROUNDED_ROWS)


def show_shares(table: "pd.DataFrame", judge: str, least: float, meaning: str) -> None:
    """With the `meaning` of its columns. A long table shows only the rows whose `judge` is at least `least`."""
    shown = table if len(table) <= MOST_ROWS else table[~(table[judge] < least)]
    show_rounded(shown)
    say(f"\n{meaning}")
    if len(shown) < len(table):
        say(f"Rows with {judge} under {least} are left out here; --out writes all {len(table):,}.")


def write_table(table: "pd.DataFrame", out: Path | None) -> None:
    """For a command that prints something other than the table that `--out` asks for."""
    if out is not None:
        _write(table, out)
        warn(f"Wrote {out}")


def _write(table: "pd.DataFrame", out: Path) -> None:
    """Write CSV or JSON, by the suffix, with every digit of each number."""
    if out.suffix.lower() == ".json":
        rows = [{name: _for_json(value) for name, value in row.items()} for row in table.to_dict("records")]
        lines = ",\n".join(json.dumps(row, ensure_ascii=False, default=str) for row in rows)
        out.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
        return
    table = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map({text: _for_spreadsheet(text) for text in table[name].unique()})
    table.to_csv(out, index=False, header=[str(_for_spreadsheet(name)) for name in table.columns])


def _column(name: str, values: "pd.Series") -> list[str]:
    cells = [name, *("" if absent else _cell(value) for value, absent in zip(values, values.isna(), strict=True))]
    cells = [printable(" ".join(cell.split())) for cell in cells]
    width = max(map(len, cells))
    return [cell.rjust(width) if values.dtype.kind in "iuf" else cell.ljust(width) for cell in cells]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def _for_json(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _for_spreadsheet(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
