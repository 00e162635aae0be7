"""What a study says of itself. `str()` of each gives the sentences that the commands print."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ivcore.readable import Reported, counted

if TYPE_CHECKING:
    from ivcore.runs.design import Quality

EmulatorState = Literal["missing", "stale", "current"]
_FEWEST_SUGGESTED = 20


def command(name: str, folder: Path, *options: object) -> str:
    """A command that the user can paste."""
    return shlex.join(["ivcore", name, str(folder), *map(str, options)])


def counted_runs(count: int) -> str:
    return counted(count, "run")


def suggested_runs(inputs: int) -> int:
    """Ten for each input, the usual rule for a first design."""
    return max(_FEWEST_SUGGESTED, 10 * inputs)


@dataclass(frozen=True, repr=False)
class Tally(Reported):
    done: int = 0
    failed: int = 0
    pending: int = 0
    failures: tuple[tuple[int, str], ...] = ()
    """The id and reason of the first few failed runs."""
    cluster: str = ""
    """Where in the input space the failures lie, if chance would not explain it."""
    handed_out: int = 0
    """How many of the pending runs `design` or `suggest` has handed out."""

    def __str__(self) -> str:
        lines = [f"Runs: {self.done:,} done, {self.failed:,} failed, {self.pending:,} pending."]
        if self.handed_out:
            lines.append(f"  {self.handed_out:,} of the pending runs were handed out, and await an import.")
        lines += [f"  run {run} failed: {' '.join(reason.split())}" for run, reason in self.failures]
        if self.failed > len(self.failures):
            lines.append(f"  ... and {self.failed - len(self.failures):,} more; each reason is in runs.zarr.")
        return "\n".join(filter(None, [*lines, self.cluster]))


@dataclass(frozen=True, kw_only=True, repr=False)
class RunSummary(Tally):
    """The study's runs after `Study.run`."""

    attempted: int
    """How many runs this call made or collected."""
    collected: int = 0
    """How many of those were read from the folders of programs that had already finished."""
    gave_up: bool = False
    """Whether it stopped early, because every run was failing."""
    design: "Quality"
    """Of the distinct points of the current wave's runs or, in a very large design, of its first part."""
    set_aside: Path | None = None
    """Where the earlier runs went, after a restart."""

    def __str__(self) -> str:
        from ivcore.runs.design import RUNS_AT_ONCE

        lines = [f"The earlier runs are now in {self.set_aside}."] if self.set_aside else []
        if self.collected:
            lines.append(f"Read {counted(self.collected, 'finished run')} from run-folders.")
        made = self.attempted - self.collected
        lines.append(f"Made {counted(made, 'run')}." if made else "Nothing to run.")
        if self.gave_up:
            lines.append("Stopped early, because every run has failed. The same command goes on with the rest.")
        if self.handed_out:
            lines.append("Points that were handed out are left alone. To run them here, give `--take-back`.")
        if not math.isnan(self.design.spacing):
            part = f" (first {RUNS_AT_ONCE:,} runs)" * (self.done + self.failed + self.pending > RUNS_AT_ONCE)
            lines.append(
                f"Design{part}: smallest spacing {'at most ' * (not self.design.is_exact)}{self.design.spacing:.3g} "
                f"in the unit cube, largest correlation {self.design.correlation:.2g}."
            )
        return "\n".join([*lines, super().__str__()])


@dataclass(frozen=True, kw_only=True, repr=False)
class Status(Tally):
    """How far a study has come."""

    emulator: EmulatorState
    changes: str
    """How the study differs from the one that made its runs; empty if it does not."""
    waves: int
    """How many waves have been made."""
    matching: str
    """What each left, and how far the current one has come."""
    next_step: str

    def __str__(self) -> str:
        emulator = {"missing": "not fitted yet", "stale": "stale (out of date)", "current": "current"}[self.emulator]
        lines = [super().__str__(), self.changes, self.matching, f"Emulator: {emulator}.", f"Next: {self.next_step}"]
        return "\n".join(filter(None, lines))
