"""Reads the tables that users bring."""

from pathlib import Path

import pandas as pd

from ivcore.schema.errors import UserError


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file whose first line names the columns."""
    try:
        table = pd.read_csv(path, skipinitialspace=True)
        # Read raw, the first lines show what pandas would hide: a repeated name, or rows longer than the header.
        header = pd.read_csv(path, header=None, nrows=2, dtype=str, skipinitialspace=True, keep_default_na=False)
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8 text. Save it as CSV, in UTF-8.") from None
    except pd.errors.EmptyDataError:
        raise UserError(f"{path}: the file is empty. Write the columns' names on its first line.") from None
    except pd.errors.ParserError as error:
        raise UserError(f"{path}: not valid CSV ({str(error).strip()}). Mend that line.") from None
    names = header.iloc[0].str.strip()
    for name in names[names.duplicated() & (names != "")]:
        raise UserError(f"{path}: two columns are named {name!r}. Remove or rename one.")
    if table.empty:
        raise UserError(f"{path}: there are no rows under the columns' names. Add some.")
    return table.rename(columns=str.strip)
