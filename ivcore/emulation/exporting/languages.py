"""How C and Fortran word a schedule, and users' text made safe for both."""

import math
import re
import sys
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np

from ivcore.emulation.exporting.schedule import Cell, Loop, Operand, Product, Routine, Store

LanguageName = Literal["c", "fortran"]

_OPERATORS = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}", "negative": "-{}"}
# Leaves out quotes, backslashes, trigraphs, directives, control characters, and either end of a C comment.
_UNSAFE = re.compile(r"[^A-Za-z0-9 _+\-.,:;=()\[\]/^%*]|(?<=/)\*|\*(?=/)")
_SIGNS = str.maketrans({"\N{DEGREE SIGN}": "deg", "\N{MINUS SIGN}": "-", "\N{MIDDLE DOT}": "."})


def plain(text: str) -> str:
    """Text that can stand in a comment or a string. Other characters are spelt out, or shown by code point."""
    return _UNSAFE.sub(lambda found: _spelt(found[0]), unicodedata.normalize("NFKC", text).translate(_SIGNS))


def _spelt(character: str) -> str:
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)", unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return f"<U+{ord(character):04X}>"


class Language(ABC):
    suffix: ClassVar[str]
    compile: ClassVar[str]
    """The command that builds the example, from {source} and {example}."""
    first: ClassVar[int]
    """The index of an array's first number."""
    element: ClassVar[str]
    end: ClassVar[str]
    loop: ClassVar[tuple[str, str]]
    kind: ClassVar[str]
    """What follows a real number's digits."""
    nan: ClassVar[str]
    infinity: ClassVar[str]
    operations: ClassVar[dict[str, str]]

    @abstractmethod
    def product(self, product: Product) -> str: ...

    @abstractmethod
    def data(self, store: Store) -> str: ...

    def number(self, value: float) -> str:
        if not math.isfinite(value):
            return self.nan if math.isnan(value) else f"({'-' * (value < 0)}{self.infinity})"
        return f"{float(value) if abs(value) >= sys.float_info.min else 0.0!r}{self.kind}"

    def body(self, routine: Routine) -> str:
        return "\n".join(f"    {line}" for statement in routine.statements for line in self._lines(statement))

    def _lines(self, statement: Loop | Product) -> list[str]:
        if isinstance(statement, Product):
            return [self.product(statement)]
        lines = [f"t{number} = {self._step(*step)}{self.end}" for number, step in enumerate(statement.steps)]
        lines.append(f"{self._operand(statement.target)} = {self._operand(statement.value)}{self.end}")
        if statement.count == 1:
            return lines
        start, stop = self.loop
        return [start.format(count=statement.count, last=statement.count - 1), *(f"    {line}" for line in lines), stop]

    def _step(self, operation: str, operands: list[Operand]) -> str:
        wording = self.operations.get(operation, f"{operation}({', '.join(['{}'] * len(operands))})")
        return wording.format(*map(self._operand, operands))

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, int):
            return f"t{operand}"
        if isinstance(operand, float):
            text = self.number(operand)
            return f"({text})" if text.startswith("-") else text
        index = str(operand.start + self.first) + " + i" * operand.moves
        if operand.through is not None:
            index += " + " + self._operand(Cell("places", operand.through, moves=True))
        return self.element.format(operand.array, index)

    def _rows(self, store: Store, width: int) -> Iterator[str]:
        values = np.concatenate(store.chunks)
        if not np.isfinite(values).all():
            raise ValueError("A formula holds an array with NaN or infinity.")
        word = self.number if values.dtype.kind == "f" else str
        return (", ".join(map(word, values[start : start + width].tolist())) for start in range(0, len(values), width))


class C(Language):
    suffix, compile = ".c", "gcc -O2 {source} {example} -lm"
    first, element, end, kind, nan, infinity = 0, "{}[{}]", ";", "", "NAN", "INFINITY"
    loop = "for (int i = 0; i < {count}; i++) {{", "}"
    operations: ClassVar = _OPERATORS | {
        "power": "pow({}, {})",
        "minimum": "{0} < {1} ? {0} : {1}",
        "maximum": "{0} > {1} ? {0} : {1}",
        "less": "{} < {}",
        "where": "fabs({}) > 0 ? {} : {}",
        "absolute": "fabs({})",
    }

    def product(self, product: Product) -> str:
        cells = product.lengths, product.matrix, product.vector, product.target
        return f"multiply({product.rows}, {', '.join(f'{cell.array} + {cell.start}' for cell in cells)});"

    def data(self, store: Store) -> str:
        return ",\n".join(self._rows(store, 16 if store.array == "places" else 4))


class Fortran(Language):
    suffix, compile = ".f90", "gfortran -O2 {source} {example}"
    first, element, end, kind, nan, infinity = 1, "{}({})", "", "_dp", "nan()", "huge(1.0_dp)"
    loop = "do i = 0, {last}", "end do"
    operations: ClassVar = _OPERATORS | {
        "power": "{} ** {}",
        "minimum": "min({}, {})",
        "maximum": "max({}, {})",
        "less": "merge(1.0_dp, 0.0_dp, {} < {})",
        "where": "merge({1}, {2}, abs({0}) > 0)",
        "absolute": "abs({})",
    }
    # The standard allows a statement 255 continuation lines, of 132 characters.
    _LINES, _WIDTH = 250, 4

    def product(self, product: Product) -> str:
        vector, target = (
            f"{cell.array}({cell.start + 1}:{cell.start + size})"
            for cell, size in [(product.vector, product.columns), (product.target, product.rows)]
        )
        return f"call multiply({product.rows}, {product.lengths.start}, {product.matrix.start}, {vector}, {target})"

    def data(self, store: Store) -> str:
        rows, statements = list(self._rows(store, self._WIDTH)), []
        for row in range(0, len(rows), self._LINES):
            first, last = row * self._WIDTH + 1, min((row + self._LINES) * self._WIDTH, store.size)
            values = ", &\n".join(rows[row : row + self._LINES])
            statements.append(f"data {store.array}({first}:{last}) / &\n{values} /")
        return "\n".join(statements)


LANGUAGES: dict[str, Language] = {"c": C(), "fortran": Fortran()}
