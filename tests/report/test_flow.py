import io
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import FancyArrowPatch, PathPatch

import ivcore
from ivcore.analysis.shapley import Shares
from ivcore.report.flow import flow_diagram
from ivcore.report.flow_layout import crossings, untangled
from ivcore.report.pools import pool_diagram
from ivcore.report.process_figures import component_correlations, output_correlations
from ivcore.report.style import save
from ivcore.schema.elements import Element


@pytest.fixture(scope="module")
def data():
    data = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "idle"])
    return data.assign(u=2 * data.a + data.b, v=data.b, y=data.a)


@pytest.fixture(scope="module")
def emulator(data):
    fluxes = {"u": {"source": "soil", "sink": "root"}, "v": {"source": "root"}}
    return ivcore.fit(data, {name: {"range": [0, 1]} for name in data.columns[:3]}, fluxes, ["y"], backend="linear")


@pytest.fixture(scope="module")
def result(emulator):
    return ivcore.processes(emulator)


def with_shares(result, shapley, error=0.01, **changes):
    shapley = np.array(shapley)
    shares = Shares(shapley, shapley, shapley, shapley.sum(axis=1))
    return replace(result, shares=shares, error=np.broadcast_to(error, shapley.shape), **changes)


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_bands_are_as_wide_as_the_shares_and_the_unexplained_part_is_shown(result):
    figure = flow_diagram(with_shares(result, [[0.5, 0.15]], error=[0.01, 0.2]))
    bands = [patch for patch in figure.axes[0].patches if isinstance(patch, PathPatch)]
    widths = np.array([band.get_path().vertices[-2, 1] - band.get_path().vertices[0, 1] for band in bands])
    np.testing.assert_allclose(widths[:3] / widths[2], [0.2, 0.8, 1], atol=0.01)
    assert widths[3] / widths[4] == pytest.approx(0.3)
    assert [bool(band.get_hatch()) for band in bands] == [False, False, False, True, False]
    assert {"80%", "20%", "50%", "15%", "35%", "65% explained"} <= set(texts(figure))
    assert "Inputs with no band (1): idle." in " ".join(texts(figure))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("inputs", "processes", "outputs"), [(1, 1, 1), (32, 4, 3), (32, 30, 9)])
def test_labels_neither_overlap_nor_leave_the_figure(result, inputs, processes, outputs):
    random = np.random.default_rng(0)
    names = [
        [f"{kind}_$x^{k}$" + "_LONG" * (k % 12) for k in range(count)]
        for kind, count in (("in", inputs), ("flux", processes), ("out", outputs))
    ]
    everything = [*names[1], *names[2]]
    changed = with_shares(
        result,
        0.9 * random.dirichlet(np.full(processes, 0.3), outputs),
        inputs=tuple(names[0]),
        processes=names[1],
        outputs=[Element(variable=name) for name in names[2]],
        drivers=random.dirichlet(np.full(inputs, 0.3), processes),
        descriptions=dict.fromkeys(everything, "what it does"),
        scales=dict.fromkeys(everything, "log"),
        dimensions=dict.fromkeys(everything, ()),
    )
    figure = flow_diagram(changed)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.padded(-1).overlaps(other.padded(-1)) for one, other in combinations(boxes, 2))
    assert r"in_\$x^0\$" in " ".join(texts(figure))


def test_the_order_has_as_few_crossings_as_any():
    random = np.random.default_rng(3)
    into = (random.random((5, 4)) < 0.4).astype(float)

    def counted(bands):
        return sum((a - c) * (b - d) < 0 for (a, b), (c, d) in combinations(np.argwhere(bands), 2))

    fewest = min(counted(into[list(a)][:, b]) for a in permutations(range(5)) for b in permutations(range(4)))
    left, middle, _ = untangled(into, np.ones((4, 1)), outputs_may_move=True)
    assert counted(into[left][:, middle]) == fewest < counted(into) == crossings(into)


def test_the_papers_figures_show_the_runs(data, emulator, result):
    cells = component_correlations(result).axes[0].collections[0].get_array()
    np.testing.assert_allclose(cells, data[["u", "v"]].corr())
    bars = output_correlations(result).axes[0].patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], data[["u", "v"]].corrwith(data.y))
    pools = pool_diagram(emulator.specification)
    save(pools, io.BytesIO(), "svg")
    assert texts(pools) == ["soil", "root", "u", "v"]
    assert sum(isinstance(patch, FancyArrowPatch) for patch in pools.axes[0].patches) == 2
