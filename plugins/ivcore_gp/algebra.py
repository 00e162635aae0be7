"""In-place triangular algebra that releases the GIL, which SciPy's own wrappers hold.

Matrices are C-ordered and only their lower triangle counts. Fortran sees them transposed, hence "U".
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    from numba.extending import get_cython_function_address

    library = "blas" if name in ("dsyrk", "dtrmm") else "lapack"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _pointer(value: bytes | int | float | NDArray[np.generic]) -> object:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return value.ctypes.data
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


def _call(name: str, *arguments: bytes | int | float | NDArray[np.generic]) -> None:
    _routine(name, len(arguments))(*map(_pointer, arguments))


def _lapack(name: str, matrix: Array, *flags: bytes) -> None:
    status = np.zeros(1, np.intc)
    _call(name, b"U", *flags, len(matrix), matrix, len(matrix), status)
    if status[0]:
        raise np.linalg.LinAlgError("The correlation matrix is not positive definite.")


def invert_factor(matrix: Array) -> None:
    """Replace A by the inverse of its Cholesky factor L."""
    _lapack("dpotrf", matrix)
    _lapack("dtrtri", matrix, b"N")


def multiply(triangle: Array, rows: Array, transposed: bool = False) -> Array:
    """Replace each of the `rows` v by T v, or by T' v, and return them."""
    n = len(triangle)
    _call("dtrmm", b"L", b"U", b"N" if transposed else b"T", b"N", n, len(rows), 1.0, triangle, n, rows, n)
    return rows


def square_less(triangle: Array, rows: Array) -> None:
    """Replace T by T'T - R'R, for R the `rows`."""
    n = len(triangle)
    _lapack("dlauum", triangle)
    _call("dsyrk", b"U", b"N", n, len(rows), -1.0, rows, n, 1.0, triangle, n)
