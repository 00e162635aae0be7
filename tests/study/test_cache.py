from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from ivcore import StudentT
from ivcore.schema.elements import Element
from ivcore.study.cache import Cache


def never():
    pytest.fail("computed again")


def test_a_result_comes_back_as_it_was(tmp_path):
    table = pd.DataFrame({"name": ["a", "b"], "x": [0.1, np.nan], "n": [1, 2], "known": [True, None]})
    result = {("a", 1): [Element(variable="y", at="3"), StudentT(*np.ones((3, 2, 2)), np.inf)], "table": table}
    Cache(tmp_path, "a1").get("test", [np.arange(3)], lambda: result)
    again = Cache(tmp_path, "a1").get("test", [np.arange(3)], never)
    pd.testing.assert_frame_equal(again["table"], table)
    element, guess = again["a", 1]
    assert (str(element), guess.dof, guess.sd.tolist()) == ("y[3]", np.inf, [[1, 1], [1, 1]])


def test_other_arguments_another_emulator_or_damage_mean_computing_again(tmp_path):
    assert Cache(tmp_path, "a1").get("test", np.arange(3), lambda: 1) == 1
    assert Cache(tmp_path, "a1").get("test", np.arange(1, 4), lambda: 2) == 2
    assert Cache(tmp_path, "b2").get("test", np.arange(3), lambda: 3) == 3
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-30])
    assert Cache(tmp_path, "b2").get("test", np.arange(3), lambda: 4) == 4
    assert Cache(tmp_path, "b2").every("test") == [4]


def test_a_shared_object_is_referred_to_and_not_stored(tmp_path):
    first, second = object(), object()
    Cache(tmp_path, "a1", [first]).get("test", (), lambda: [first, 3])
    assert Cache(tmp_path, "a1", [second]).get("test", (), never) == [second, 3]


@dataclass
class Foreign:
    value: int


def test_only_ivcores_own_classes_are_rebuilt(tmp_path):
    Cache(tmp_path, "a1").get("test", (), lambda: Foreign(1))
    assert Cache(tmp_path, "a1").get("test", (), lambda: Foreign(2)) == Foreign(2)
