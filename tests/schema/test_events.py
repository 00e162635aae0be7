import math

import pytest

from ivcore import UserError
from ivcore.schema.events import Bound, Event

ABOVE_3, BELOW_3 = math.nextafter(3, 4), math.nextafter(3, 2)


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("peak > 3", [Bound("peak", min=ABOVE_3)]),
        ("3>peak", [Bound("peak", max=BELOW_3)]),
        ("-1e-2 <= pz[day=172,depth=6] ≤ 3", [Bound("pz[day=172,depth=6]", -0.01, 3)]),
        (["a >= 1", "b <= 2 AND a <= 5 && a >= 0"], [Bound("a", 1, 5), Bound("b", max=2)]),
        ("wear and tear >= 1 and 2 >= R&D", [Bound("wear and tear", min=1), Bound("R&D", max=2)]),
    ],
)
def test_events_become_bounds(text, bounds):
    assert list(Event.of(text).bounds) == bounds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "Cannot read") for text in ["", "peak", "peak == 3", "a > b", "1 < 2", "a > nan", "a > 3 > 2"]),
        ("peak > __import__('os').getpid()", "Cannot read"),
        ("a > 3 or a < 1", "no `or`"),
        (["a > 3", "a < 3"], "cannot happen"),
        ([], "no event"),
    ],
)
def test_other_text_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        Event.of(text)
