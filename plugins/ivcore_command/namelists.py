"""Fortran namelists, whose entries take the values of the inputs that are named after them."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from ivcore import UserError

_ENTRY = re.compile(r"(?:(?P<group>\w+)\.)?(?P<path>\w+(?:%\w+)*)(?:\((?P<index>-?\d+)\))?")


def parse(text: str, where: str = "") -> Any:
    import f90nml

    try:
        # f90nml prints its scanner's table before it fails.
        with redirect_stdout(io.StringIO()):
            namelist = f90nml.reads(text)
    except (ValueError, AssertionError, StopIteration, IndexError) as error:
        raise UserError(f"{where} is not a Fortran namelist ({error or 'it ends too soon'}). Mend it.") from None
    if not namelist:
        raise UserError(f"{where} has no group such as `&physics ... /`. Add one, or use it as a template.")
    return namelist


def place_of(name: str, namelist: Any) -> tuple[Any, str | int] | None:
    """The container and key of the entry `rate`, `physics.rate`, `rate(2)` or `soil%rate`, if there is one."""
    if not (entry := _ENTRY.fullmatch(name.lower())):
        return None
    *parents, key = entry["path"].split("%")
    holders = [(title, group) for title, group in namelist.items() if entry["group"] in (None, str(title))]
    for parent in parents:
        holders = [(title, holder[parent]) for title, holder in holders if isinstance(holder.get(parent), Mapping)]
    holders = [(title, holder) for title, holder in holders if key in holder]
    if not holders:
        return None
    if len(holders) > 1:
        raise UserError(
            f"{name} is in the groups {', '.join(str(title) for title, _ in holders)}. Name the input as "
            f'"{holders[0][0]}.{key}" or, if a group is repeated, use a template.'
        )
    holder = holders[0][1]
    if entry["index"] is None:
        if isinstance(holder[key], list):
            raise UserError(f'{name} is an array in the namelist. Name one of its entries, as "{name}(1)".')
        return holder, key
    first = holder.start_index.get(key, [1])[0]
    position = int(entry["index"]) - (1 if first is None else first)
    if not (isinstance(holder[key], list) and 0 <= position < len(holder[key])):
        raise UserError(f"the namelist gives no value for {name}. Add one, for the input to replace.")
    return holder[key], position


def patched(text: str, point: Mapping[str, float]) -> str:
    namelist = parse(text)
    for name, value in point.items():
        if place := place_of(name, namelist):
            holder, key = place
            # Fortran cannot read 3.0 into an integer, but can read 3 into a real.
            holder[key] = int(value) if isinstance(holder[key], int) and value == int(value) else value
    written = io.StringIO()
    namelist.write(written)
    return written.getvalue()
