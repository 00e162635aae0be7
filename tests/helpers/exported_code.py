"""Compiles an export strictly, and calls it as a library."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
COMPILERS = {"c": ["gcc", "-std=c99", *STRICT], "fortran": ["gfortran", "-std=f2008", *STRICT]}


def build(language, folder, *words):
    if not shutil.which(COMPILERS[language][0]):
        pytest.skip(f"{COMPILERS[language][0]} is not installed")
    done = subprocess.run([*COMPILERS[language], *words, "-lm"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr[:2000]) == (0, "")


class Compiled:
    def __init__(self, exported, folder, level="-O2"):
        self.exported = exported
        source, _ = exported.save(folder / exported.file_name)
        build(exported.language, folder, level, "-shared", "-fPIC", source, "-o", f"{source}.so")
        self.library = ctypes.CDLL(f"{source}.so")

    def _call(self, entry, count, points):
        name, is_c = self.exported.name, self.exported.language == "c"
        routine = self.library[f"{name}_{entry}" if is_c else f"__{name}_mod_MOD_{name}_{entry}"]
        points = np.ascontiguousarray(points, dtype=float)
        results, status = np.zeros((count, len(points), len(self.exported.elements))), np.zeros(len(points), np.intc)
        for row, point in enumerate(points):
            arrays = [point.ctypes, *(result[row].ctypes for result in results)]
            if is_c:
                status[row] = routine(*arrays)
            else:
                routine(*arrays, status[row:].ctypes)
        return *results, status

    def predict(self, points):
        return self._call("predict", 2, points)

    def median(self, points):
        return self._call("median", 1, points)

    def error(self, emulator, points):
        """The largest gap from Python in mean, sd or median, over the sd of the element's medians at the points."""
        expected = emulator.predict(points, self.exported.elements)
        mean, sd, status = self.predict(points)
        assert np.array_equal(status, expected.outside)
        found, wanted = np.array([mean, sd, self.median(points)[0]]), [expected.mean, expected.sd, expected.median]
        assert np.array_equal(np.isnan(found), np.isnan(wanted))
        return np.nanmax(abs(found - wanted) / np.maximum(expected.median.std(axis=0), 1e-300))
