"""Decides which run each imported row is: one the study has, one that it waits for, or a new one.

A row is tied to a point, by its `run` number or its inputs. Then the rows and the runs at each point are paired
off, so that nothing is stored twice and no replicate is lost. Nothing is written until every row has its run.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ivcore.runs import rounding
from ivcore.runs.batches import Batch
from ivcore.runs.design import Ids
from ivcore.runs.store import DONE, FAILED, PENDING
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array, InputSpace

# Results count as the same within the digits that a spreadsheet keeps, or that a rounded copy does.
_SAME, _SAME_IF_ROUNDED = 1e-12, 1e-5


def signatures(values: Array) -> Array:
    """(runs, 2) numbers that stand for a variable: a weighted mean of its elements, and one of their sizes."""
    flat = values.reshape(len(values), -1)
    weights = np.random.default_rng(0).uniform(1, 2, flat.shape[1]) / flat.shape[1] / 2
    with np.errstate(invalid="ignore"):
        means = np.column_stack([np.nansum(flat * weights, axis=1), np.nansum(np.abs(flat) * weights, axis=1)])
    return np.where(np.isnan(flat).all(axis=1, keepdims=True), np.nan, means)


@dataclass
class Ledger:
    """The study's runs, as they will be once the batches entered so far are stored."""

    space: InputSpace
    points: Array
    status: NDArray[np.int8]
    marks: Array
    """(runs, variables, 2) signatures of the `compared` variables."""
    compared: Sequence[str]
    counts: Counter[str] = field(default_factory=Counter)
    replaced: set[int] = field(default_factory=set)

    def enter(
        self, batch: Batch, reasons: dict[int, str], replace: bool
    ) -> tuple[Ids, NDArray[np.bool_], dict[int, str]]:
        """Each row's run, whether the study has it already, and the reasons of the rows that failed."""
        absent = np.full(len(batch), np.nan)
        given = np.column_stack([batch.inputs.get(name, absent) for name in self.space.names])
        widths = rounding.slack(given, self.space)
        named = self._named(batch, given, widths)
        points = self._tied(batch, given, widths, named)
        reasons = dict(reasons)
        for row, column in np.argwhere(~np.isfinite(points)).tolist():
            reasons.setdefault(row, f"the input {self.space.names[column]} is empty or infinite")
        marks = np.full((len(batch), len(self.compared), 2), np.nan)
        for index, name in enumerate(self.compared if batch.results.values else ()):
            marks[:, index] = signatures(batch.results.values[name])
        is_good = np.ones(len(batch), dtype=bool)
        is_good[list(reasons)] = False
        tolerance = np.where((points == given).all(axis=1) | np.isnan(given).all(axis=1), _SAME, _SAME_IF_ROUNDED)
        rows = _Rows(named, is_good, marks, tolerance, np.full(len(batch), -1), np.zeros(len(batch), dtype=bool))

        runs_at = _by_point(self.points)
        for key, members in _by_point(points).items():
            if key in runs_at:
                self._pair(batch, rows, members, runs_at[key], replace)
            unpaired = [row for row in members if rows.runs[row] < 0]
            if key in runs_at and len(unpaired) == len(members) and np.isnan(given[members]).any():
                raise _other_results(batch, members[0])
            self.counts["replicates"] += max(0, len(unpaired) - (key not in runs_at))
        new = rows.runs < 0
        rows.runs[new] = len(self.status) + np.arange(new.sum())
        self.points = np.vstack([self.points, points[new]])
        self.marks = np.concatenate([self.marks, marks[new]])
        self.status = np.concatenate([self.status, np.full(new.sum(), PENDING, np.int8)])
        written = ~rows.is_known
        self.counts["mended"] += int((self.status[rows.runs[written]] == FAILED).sum())
        self.counts["outside"] += int(self.space.outside(points[new]).any(axis=1).sum())
        self.status[rows.runs[written]] = np.where(is_good[written], DONE, FAILED)
        self.marks[rows.runs[written]] = marks[written]
        return rows.runs, rows.is_known, reasons

    def _named(self, batch: Batch, given: Array, widths: Array) -> Ids:
        """The run that each row's number names, if its inputs agree; otherwise -1."""
        exists = np.isin(batch.numbers, np.arange(len(self.status)))
        named = np.where(exists, batch.numbers, -1).astype(np.int64)
        # Twice the slack, for programs that cut digits off.
        differs = np.abs(given[exists] - self.points[named[exists]]) > 2 * widths[exists]
        named[np.flatnonzero(exists)[differs.any(axis=1)]] = -1
        # A row that is exactly at another run's point is not a rounding of this one's.
        at = _by_point(self.points) if exists.any() else {}
        for key, rows in _by_point(given).items() if at else ():
            for row in rows if key in at else ():
                named[row] = named[row] if named[row] in at[key] else -1
        return named

    def _tied(self, batch: Batch, given: Array, widths: Array, named: Ids) -> Array:
        """Each row's point: the study's own where the row is at one of those, and otherwise as given."""
        points = given.copy()
        points[named >= 0] = self.points[named[named >= 0]]
        at = _by_point(self.points)
        loose = np.array([row for key, rows in _by_point(points).items() if key not in at for row in rows], dtype=int)
        lacking = [name for name in self.space.names if name not in batch.inputs]
        if lacking and (named < 0).any():
            row = int(np.argmin(named >= 0))
            number = batch.numbers[row]
            cause = "there is no run number" if np.isnan(number) else f"the study has no run {number:g} like this"
            raise UserError(
                f"{batch.place(row)}: the input {lacking[0]!r} is not given, and {cause}. Add a column for each "
                "input, or the `run` column that `ivcore design` gave."
            )
        if not len(loose):
            return points
        known = self.points[[runs[0] for runs in at.values()]]
        known = known[np.isfinite(known).all(axis=1)]
        found = rounding.originals(given[loose], widths[loose], known, self.space)
        points[loose[found >= 0]] = known[found[found >= 0]]
        loose = loose[found < 0]
        for row in loose[np.isin(batch.numbers[loose], np.flatnonzero(self.status == PENDING))]:
            raise UserError(
                f"{batch.place(row)}: these are not the inputs that were designed for run {batch.numbers[row]:g}. "
                "Mend the row or, to add it as a new run, remove the `run` column."
            )
        self._check_new(batch, loose, given[loose])
        return points

    def _check_new(self, batch: Batch, rows: Ids, points: Array) -> None:
        faults = {
            "is not whole. Round it, or remove integer = true": self.space.is_integer & (points != np.rint(points)),
            'is not above zero. Use scale = "linear" for it': ~self.space.usable(points),
        }
        for fault, where in faults.items():
            for row, column in np.argwhere(where & np.isfinite(points)):
                value = f"{self.space.names[column]} = {points[row, column]:g}"
                raise UserError(f"{batch.place(rows[row])}: {value} {fault} in study.toml.")

    def _pair(self, batch: Batch, rows: "_Rows", members: list[int], runs: list[int], replace: bool) -> None:
        """Pair the rows at one point with the runs there, surest pairs first."""
        free: Mapping[int, dict[int, None]] = {state: {} for state in (PENDING, DONE, FAILED)}
        for run in runs:
            free[self.status[run]][run] = None

        def take(row: int, run: int, is_known: bool) -> None:
            rows.runs[row], rows.is_known[row] = run, is_known
            free[self.status[run]].pop(run, None)

        def unpaired() -> list[int]:
            return [row for row in members if rows.runs[row] < 0]

        for row in members:
            if (run := int(rows.named[row])) in free[DONE] and rows.equal(row, self.marks[[run]])[0]:
                take(row, run, is_known=True)
        for row in unpaired():
            if rows.is_good[row] and ((run := int(rows.named[row])) in free[PENDING] or run in free[FAILED]):
                take(row, run, is_known=False)
        for row in unpaired() if replace else ():
            if rows.is_good[row] and (run := int(rows.named[row])) in free[DONE]:
                self.replaced.add(run)
                take(row, run, is_known=False)
        identical = defaultdict(list)
        for run in reversed(free[DONE]):
            identical[self.marks[run].tobytes()].append(run)
        for row in unpaired():
            if twins := identical.get(rows.marks[row].tobytes()):
                take(row, twins.pop(), is_known=True)
        done = np.array(list(free[DONE]), dtype=int)
        for row in unpaired() if len(done) else ():
            if (equal := rows.equal(row, self.marks[done])).any():
                take(row, done[equal.argmax()], is_known=True)
                done = np.delete(done, equal.argmax())
        # A result is a replicate, and no correction, if its source still lists the one that the run has.
        differing = [row for row in unpaired() if rows.is_good[row]]
        for row in differing:
            if int(rows.named[row]) in free[DONE]:
                raise _other_results(batch, row)
        if replace and differing and free[DONE]:
            if len(differing) != len(free[DONE]):
                raise UserError(
                    f"{batch.place(differing[0])}: nothing shows which of the results at these inputs to replace. "
                    "Add the `run` column, or give one row for each run at them."
                )
            for row, run in zip(differing, list(free[DONE]), strict=True):
                self.replaced.add(run)
                take(row, run, is_known=False)
        for row in unpaired():
            if not rows.is_good[row] and (run := int(rows.named[row])) >= 0:
                take(row, run, is_known=run not in free[PENDING])
        # A good result mends a failure only if its own source does not still list that failure.
        for is_good, state in [(False, FAILED), (True, PENDING), (True, FAILED), (False, PENDING), (False, DONE)]:
            for row in unpaired() if free[state] else ():
                if rows.is_good[row] == is_good and free[state]:
                    take(row, next(iter(free[state])), is_known=not is_good and state != PENDING)


@dataclass(frozen=True)
class _Rows:
    named: Ids
    is_good: NDArray[np.bool_]
    marks: Array
    tolerance: Array
    runs: Ids
    """The run of each row, or -1 while it has none."""
    is_known: NDArray[np.bool_]

    def equal(self, row: int, marks: Array) -> NDArray[np.bool_]:
        """Which of these runs have the row's results."""
        close = np.abs(marks[..., 0] - self.marks[row, :, 0]) <= self.tolerance[row] * marks[..., 1]
        return np.asarray(close.all(axis=1))


def _other_results(batch: Batch, row: int) -> UserError:
    return UserError(
        f"{batch.place(row)}: run {batch.numbers[row]:.0f} already has other results. To correct it, give `--replace`. "
        "To add a replicate, give its inputs and no run number."
    )


def _by_point(points: Array) -> dict[bytes, list[int]]:
    # One spelling each for zero and for NaN, so that equal points have equal bytes.
    plain = np.ascontiguousarray(np.where(np.isnan(points), np.nan, points + 0.0))
    groups = defaultdict(list)
    for row, key in enumerate(plain.view(f"V{8 * plain.shape[1]}").ravel().tolist()):
        groups[key].append(row)
    return dict(groups)
