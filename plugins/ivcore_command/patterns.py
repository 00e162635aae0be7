"""Numbers picked out of a text report."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from ivcore import RunFailed

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[EeDd][-+]?\d+|[-+]\d{3})?"
_COMPLAINT = re.compile(r"^.*\b(?:ERROR|FATAL|[Ee]rror:|Fatal)\b.*|^\s*[Ee]rror\b.*", re.MULTILINE)
_LONGEST_QUOTE = 300
MOST_BYTES = 2**30


class Pattern(BaseModel):
    """Where a variable stands in a text file."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    file: str = "stdout.txt"
    pattern: str
    """A regular expression with one group, around the number."""
    after: str = ""
    """Text, such as a section's title, that comes before the match."""
    match: Literal["only", "first", "last", "all"] | None = None
    """Which match counts; `all` makes a series. By default there must be only one, or it is the first `after`."""

    @field_validator("pattern")
    @classmethod
    def _has_one_group(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise ValueError(f"not a regular expression ({error}). Mend it.") from None
        if groups != 1:
            raise ValueError(f"it has {groups} groups. Put one pair of brackets around the number: 'Peak = (\\S+)'.")
        return pattern

    def value(self, name: str, text: str) -> float | list[float]:
        if (start := text.find(self.after)) < 0:
            raise RunFailed(f"{name} is missing: {self.file} has no {self.after!r}")
        found = re.compile(self.pattern, re.MULTILINE).findall(text, start)
        if not found:
            raise RunFailed(f"{name} is missing: nothing in {self.file} matches its pattern")
        match = self.match or ("first" if self.after else "only")
        if match == "only" and len(found) > 1:
            raise RunFailed(f"the pattern of {name} matches {len(found)} times in {self.file}. Give `after` or `match`")
        if match == "all":
            return [self._number(name, word) for word in found]
        return self._number(name, found[-1 if match == "last" else 0])

    def _number(self, name: str, word: str) -> float:
        if not re.fullmatch(_NUMBER, word := word.strip()):
            raise RunFailed(f"{name} is {word[:_LONGEST_QUOTE]!r} in {self.file}, which is not a number")
        # Fortran writes D for double precision, and drops the letter from an exponent of three digits.
        return float(re.sub(r"[Dd]|(?<=[\d.])(?=[-+])", "e", word))


def read_report(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise RunFailed(f"{path.name} is over the limit of {MOST_BYTES // 2**30} GB for a text report")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def complaint(file: str, text: str) -> str:
    """The first error that a program wrote in its report, as a sentence."""
    found = _COMPLAINT.search(text)
    return f'{file} says "{found[0].strip()[:_LONGEST_QUOTE]}"' if found else ""
