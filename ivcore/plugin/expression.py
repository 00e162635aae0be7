"""A calculation that is recorded instead of done, so that it can be written out in another language."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from ivcore.schema.space import Array

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("add", "subtract", "multiply", "divide", "power", "minimum", "maximum", "hypot", "less", "where"),
        *("negative", "absolute", "sqrt", "exp", "log", "sin", "cos", "sinh", "tanh"),
    )
}
"""What every language has. Besides these, an expression is a `point`, `constant`, `take`, `join` or `matmul`."""


def _log1p(rise: Any) -> Any:
    rounded = 1 + rise
    return np.log(rounded) - ((rounded - 1) - rise) / rounded


_COMPOSED: dict[str, Callable[..., Any]] = {
    "greater": lambda left, right: np.less(right, left),
    "square": lambda value: value * value,
    "log1p": _log1p,
    "expm1": lambda value: np.tanh(value / 2) * (np.exp(value) + 1),
    "logaddexp": lambda left, right: np.maximum(left, right) + _log1p(np.exp(-abs(left - right))),
}


class Expression(NDArrayOperatorsMixin):
    """A vector of numbers that depends on one point. Calculate with it as with a 1-D NumPy array.

    It takes `+ - * / **`, `<`, `>`, `abs`, indexing, `matrix @ expression`, `.sum()`, and NumPy's `sqrt`, `square`,
    `exp`, `expm1`, `log`, `log1p`, `logaddexp`, `sin`, `cos`, `sinh`, `tanh`, `hypot`, `minimum`, `maximum`, `clip`,
    `where` and `concatenate`. Other operands are numbers or 1-D arrays, and a length of 1 broadcasts.
    """

    def __init__(
        self, operation: str, size: int, operands: Sequence["Expression"] = (), data: NDArray[Any] | None = None
    ) -> None:
        self.operation, self.size, self.operands = operation, size, tuple(operands)
        self.data: NDArray[Any] = np.empty(0) if data is None else np.ascontiguousarray(data)
        digest = blake2b(f"{operation} {size} {[operand.key for operand in operands]}".encode(), digest_size=16)
        digest.update(self.data.data)
        self.key: str = digest.hexdigest()
        """Equal for equal calculations, which are then done once."""

    @classmethod
    def point(cls, size: int) -> "Expression":
        return cls("point", size)

    @classmethod
    def of(cls, value: Any) -> "Expression":
        if isinstance(value, Expression):
            return value
        numbers = np.array(value, dtype=float, ndmin=1)
        if numbers.ndim > 1:
            raise TypeError(f"An expression is a vector, and cannot be combined with shape {numbers.shape}.")
        return cls("constant", len(numbers), data=numbers)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        places = np.arange(self.size)[index].reshape(-1)
        if np.array_equal(places, np.arange(self.size)):
            return self
        if self.operation == "constant":
            return Expression.of(self.data[places])
        if self.operation == "take":
            return self.operands[0][self.data[places]]
        return Expression("take", len(places), [self], places)

    def sum(self) -> Any:
        return np.ones(self.size) @ self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        name = ufunc.__name__
        # `total += term` names its own left side as `out`, and gets a new expression.
        if method != "__call__" or options.keys() - {"out"} or options.get("out", [self])[0] is not self:
            return NotImplemented
        if name == "matmul" and not isinstance(given[0], Expression):
            matrix = np.array(given[0], dtype=float, ndmin=2, copy=None)
            if matrix.shape[1:] != (self.size,):
                raise ValueError(f"A matrix of shape {matrix.shape} cannot multiply {self.size} numbers.")
            return Expression("matmul", len(matrix), [self], matrix)
        if name == "power" and isinstance(given[1], int | float) and given[1] == 2:
            return np.square(given[0])
        if name in _COMPOSED:
            return _COMPOSED[name](*given)
        return _elementwise(name, given) if name in ELEMENTWISE else NotImplemented

    def __array_function__(self, function: Any, types: Any, given: Sequence[Any], options: Mapping[str, Any]) -> Any:
        if options:
            return NotImplemented
        if function is np.concatenate:
            parts = [part for part in map(Expression.of, given[0]) if part.size]
            return parts[0] if len(parts) == 1 else Expression("join", sum(map(len, parts)), parts)
        if function is np.clip:
            return np.minimum(np.maximum(given[0], given[1]), given[2])
        return _elementwise("where", given) if function is np.where else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("An expression has no value yet. Use np.where instead of `if`.")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("An expression has no value yet, so it cannot become an array. Use np.concatenate.")


def _elementwise(name: str, given: Iterable[Any]) -> Expression:
    operands = [Expression.of(value) for value in given]
    (size,) = np.broadcast_shapes(*((operand.size,) for operand in operands))
    # One number that is repeated needs no table.
    operands = [
        each[0] if each.operation == "constant" and len(np.unique(each.data)) == 1 else each for each in operands
    ]
    result = Expression(name, max(map(len, operands)), operands)
    return result if result.size == size else result[np.zeros(size, int)]


def in_order(results: Sequence[Expression]) -> list[Expression]:
    """Every distinct step towards the results, each after its operands."""
    done: dict[str, Expression] = {}
    waiting = list(reversed(results))
    while waiting:
        if missing := [operand for operand in waiting[-1].operands if operand.key not in done]:
            waiting += reversed(missing)
        else:
            done.setdefault(waiting[-1].key, waiting.pop())
    return list(done.values())


def evaluate(results: Sequence[Expression], points: Array) -> list[Array]:
    """The (m, size) values of each result at (m, d) points."""
    steps = in_order(results)
    last_user = {operand.key: step.key for step in steps for operand in step.operands}
    last_user |= {result.key: "" for result in results}
    values: dict[str, Array] = {}
    for step in steps:
        operands = [values[operand.key] for operand in step.operands]
        match step.operation:
            case "point":
                value = points
            case "constant":
                value = np.broadcast_to(step.data, (len(points), step.size))
            case "take":
                value = operands[0][:, step.data]
            case "join":
                value = np.hstack(operands)
            case "matmul":
                value = operands[0] @ step.data.T
            case name:
                value = ELEMENTWISE[name](*operands).astype(float, copy=False)
        values[step.key] = value
        for key in {operand.key for operand in step.operands if last_user[operand.key] == step.key}:
            del values[key]
    return [values[result.key] for result in results]
