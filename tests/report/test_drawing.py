"""Placing panels, and shrinking an SVG."""

import io
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from ivcore.report import style, svg


@pytest.mark.parametrize(("count", "columns"), [(1, 3), (5, 3), (8, 4)])
@pytest.mark.parametrize("scale", [1, -0.00123, 4e15])
def test_by_matplotlibs_own_measure_no_label_is_cut_or_meets_another_panel(count, columns, scale):
    figure, found = style.panels(count, columns=columns)
    for place, axes in enumerate(found):
        axes.plot(scale * np.array([1, 3 + place]), scale * np.array([2, 50**place]), label=f"the line of {place}")
        style.label(axes, "net_primary_production: a long description", "simulator, mmol N/m³/day", "emulator")
    style.legend(figure)
    figure.draw_without_rendering()
    boxes = [each.get_tightbbox() for each in (*found, *figure.legends)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    for axes in found:
        name, factor = (text.get_window_extent() for text in (axes.xaxis.label, axes.xaxis.offsetText))
        assert not (factor.width and name.overlaps(factor))


def test_a_compact_svg_keeps_every_mark_in_its_place_and_every_digit_of_a_name():
    figure, (axes,) = style.panels(1)
    x, y = np.random.default_rng(0).random((2, 2000))
    axes.plot(x, y, "o")
    style.label(axes, name := '<path d="1.23456"/> 窒素')
    text = svg.compact(figure)
    root = ElementTree.fromstring(text)
    assert name in root.itertext()
    points = np.array(re.split("[ ,]", root.find(".//{*}polyline").get("points")), float).reshape(-1, 2)
    across, up = (axes.transData.transform(np.c_[x, y]) * 72 / figure.dpi).T
    np.testing.assert_allclose(points, np.c_[across, 72 * figure.get_figheight() - up], atol=0.101)
    style.save(figure, whole := io.BytesIO(), "svg")
    assert len(text) < len(whole.getvalue()) / 4
