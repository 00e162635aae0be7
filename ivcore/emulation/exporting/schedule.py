"""From expressions to loops over a few arrays, in no particular language.

Elementwise steps are fused into the loop that needs them. Whatever must be stored goes in one array, `work`, whose
places are used again, so the stack stays small. Constants go in the three `Tables`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore.plugin.expression import ELEMENTWISE, Expression, in_order


@dataclass(frozen=True)
class Cell:
    """`array[start]`; in a loop over i, `array[start + i]` if it `moves`, or `array[start + places[through + i]]`."""

    array: str
    start: int
    moves: bool = False
    through: int | None = None


Operand = Cell | float | int
"""A float is itself, and an int is the result of that step of the loop."""


@dataclass(frozen=True)
class Loop:
    count: int
    steps: list[tuple[str, list[Operand]]]
    target: Cell
    value: Operand


@dataclass(frozen=True)
class Product:
    """A matrix times a vector. The rows lie end to end, without their trailing zeros."""

    rows: int
    columns: int
    matrix: Cell
    lengths: Cell
    vector: Cell
    target: Cell


@dataclass
class Store:
    """Constants, each kept once however many routines use it."""

    array: str
    chunks: list[NDArray[Any]] = field(default_factory=list)
    size: int = 0
    _starts: dict[str, int] = field(default_factory=dict)

    def add(self, key: str, values: NDArray[Any]) -> Cell:
        if key not in self._starts:
            self._starts[key] = self.size
            self.chunks.append(values)
            self.size += len(values)
        return Cell(self.array, self._starts[key])


@dataclass(frozen=True)
class Tables:
    table: Store = field(default_factory=lambda: Store("table"))
    matrices: Store = field(default_factory=lambda: Store("matrices"))
    """Apart from the other numbers, since a compiler searches an array for each entry that is read at a fixed index."""
    places: Store = field(default_factory=lambda: Store("places"))
    """Whole numbers."""


class Routine:
    """The statements that put each expression at its cell."""

    def __init__(self, results: Sequence[tuple[Cell, Expression]], tables: Tables) -> None:
        self._table, self._matrices, self._places = tables.table, tables.matrices, tables.places
        self.statements: list[Loop | Product] = []
        self.work = 0
        """How many numbers the stack holds."""
        self._held: dict[str, range] = {}
        steps = in_order([result for _, result in results])
        self._stored = _stored(steps, [result for _, result in results])
        targets = defaultdict(list)
        for cell, result in results:
            targets[result.key].append(cell)
        jobs: list[tuple[Expression, Cell | None]] = []
        for step in steps:
            jobs += [(step, cell) for cell in [None] * (step.key in self._stored) + targets[step.key]]
        last_job = {key: job for job, (step, cell) in enumerate(jobs) for key in self._reads(step, cell is None)}
        for job, (step, target) in enumerate(jobs):
            if target:
                self._loop(step, target)
            else:
                self._store(step)
            self._held = {key: span for key, span in self._held.items() if last_job[key] > job}

    @property
    def temporaries(self) -> int:
        return max(len(statement.steps) for statement in self.statements if isinstance(statement, Loop))

    @property
    def has_loops(self) -> bool:
        return any(isinstance(statement, Loop) and statement.count > 1 for statement in self.statements)

    def _reads(self, step: Expression, is_own: bool) -> set[str]:
        """The stored steps that are read in making this one."""
        seen: set[str] = set()
        waiting = list(step.operands) if is_own else [step]
        while waiting:
            if (each := waiting.pop()).key not in seen:
                seen.add(each.key)
                waiting += () if each.key in self._stored else each.operands
        return seen & self._stored

    def _room(self, size: int) -> range:
        start = 0
        for span in sorted(self._held.values(), key=lambda span: span.start):
            if span.start - start >= size:
                break
            start = span.stop
        self.work = max(self.work, start + size)
        return range(start, start + size)

    def _store(self, step: Expression) -> None:
        room = self._room(step.size)
        if step.operation == "matmul":
            matrix, is_used = step.data, step.data != 0
            is_used[:, 0] = True
            lengths = matrix.shape[1] - is_used[:, ::-1].argmax(axis=1)
            packed = self._matrices.add(step.key, matrix[np.arange(matrix.shape[1]) < lengths[:, None]])
            cells = packed, self._places.add(step.key, lengths), self._home(step.operands[0]), Cell("work", room.start)
            self.statements.append(Product(len(matrix), matrix.shape[1], *cells))
        else:
            start = room.start
            for part in step.operands if step.operation == "join" else [step]:
                self._loop(part, Cell("work", start))
                start += part.size
        self._held[step.key] = room

    def _home(self, step: Expression) -> Cell:
        if step.operation == "constant":
            return self._table.add(step.key, step.data)
        return Cell("x", 0) if step.operation == "point" else Cell("work", self._held[step.key].start)

    def _loop(self, result: Expression, target: Cell) -> None:
        steps: list[tuple[str, list[Operand]]] = []
        found: dict[str, Operand] = {}
        waiting = [result]
        while waiting:
            step = waiting.pop()
            if step.key in found:
                continue
            if step.key in self._held or step.operation not in ELEMENTWISE:
                found[step.key] = self._read(step)
            elif missing := [operand for operand in step.operands if operand.key not in found]:
                waiting += [step, *reversed(missing)]
            else:
                found[step.key] = len(steps)
                steps.append((step.operation, [found[operand.key] for operand in step.operands]))
        self.statements.append(Loop(result.size, steps, replace(target, moves=result.size > 1), found[result.key]))

    def _read(self, step: Expression) -> Operand:
        if step.operation == "constant" and step.size == 1:
            return float(step.data[0])
        if step.operation != "take" or step.key in self._held:
            return replace(self._home(step), moves=step.size > 1)
        source, gaps = self._home(step.operands[0]), np.diff(step.data)
        if (gaps == 1).all() or not gaps.any():
            return Cell(source.array, source.start + int(step.data[0]), moves=bool(gaps.any()))
        return replace(source, through=self._places.add(step.key, step.data).start)


def _stored(steps: list[Expression], results: list[Expression]) -> set[str]:
    """The steps that cannot be fused: several loops need them, or one needs them out of step with its own index."""
    stored: set[str] = set()
    loops: dict[str, set[object]] = defaultdict(set)
    for number, result in enumerate(results):
        loops[result.key].add(number)
    for step in reversed(steps):
        is_fusible = step.operation in ELEMENTWISE
        if step.operation in ("matmul", "join") or (is_fusible and len(loops[step.key]) > 1):
            stored.add(step.key)
        for number, operand in enumerate(step.operands):
            if step.operation == "join":
                loops[operand.key].add((step.key, number))
            elif is_fusible and (operand.size == step.size or operand.operation not in ELEMENTWISE):
                loops[operand.key] |= {step.key} if step.key in stored else loops[step.key]
            elif operand.operands:
                stored.add(operand.key)
    return stored
