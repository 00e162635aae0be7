"""The check of a simulator."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ivcore.plugin.simulator import RunsBatches, Simulator
from ivcore.runs.execution import Jobs, Runner, reason
from ivcore.runs.folders import RunFolders
from ivcore.runs.results import BadResult, Failure, Results, collect, difference
from ivcore.runs.workers import pickled
from ivcore.schema.errors import UserError
from ivcore.schema.specification import Specification, specify
from ivcore.schema.study_file import StudyFile
from ivcore.study import Study
from ivcore.study.trial import described, point_at
from ivcore.testing.promises import agree, check_plugin, require

_SHARES = (0.5, 0.3, 0.7)


def check_simulator(subject: Simulator | Study) -> None:
    """Make a few runs in this process, and check their results, repeatability, pickling and batches.

    Give a study in place of a simulator that leaves its inputs or variables to `study.toml`.
    """
    simulator = subject.simulator if isinstance(subject, Study) else subject
    check_plugin(simulator, Simulator)
    assert simulator is not None
    specification = subject.specification if isinstance(subject, Study) else _declared(simulator)
    fingerprint = simulator.fingerprint()
    require(isinstance(fingerprint, str), "fingerprint must give text")
    simulator.ready()
    points = [point_at(specification, share) for share in _SHARES]
    first, *others = runs = [_run(simulator, specification, [point], row) for row, point in enumerate(points)]
    for other in others:
        for name, coords in other.coords.items():
            require(not (change := difference(name, coords, first.coords[name])), change)
    again = _run(simulator, specification, points[:1])
    _require_same(first, again, "a run must depend on its point and seed alone")
    copy = _as_a_worker_gets_it(simulator)
    _require_same(first, _run(copy, specification, points[:1]), "a pickled copy must give the same")
    require(fingerprint == simulator.fingerprint() == copy.fingerprint(), "fingerprint must not change by itself")
    if isinstance(simulator, RunsBatches):
        batch = _run(simulator, specification, points)
        for row, alone in enumerate(runs):
            _require_same(alone, batch, "a run must not depend on the others in its batch", row)
        single = _collected(lambda: simulator.run(points[0], 0), specification)
        _require_same(first, single, "run must agree with run_batch")


def _declared(simulator: Simulator) -> Specification:
    try:
        return specify(StudyFile(), simulator.declare())
    except UserError as error:
        raise AssertionError(f"the declaration is no whole study, so give a Study instead ({error})") from None


def _run(simulator: Simulator, specification: Specification, points: list[dict[str, float]], first: int = 0) -> Results:
    ids = first + np.arange(len(points))
    jobs = Jobs(ids, ids, {name: np.array([point[name] for point in points]) for name in specification.inputs})
    with TemporaryDirectory() as folder:
        outcome, *rest = Runner(simulator, specification.variables, RunFolders(Path(folder))).answer(jobs).outcomes
    if isinstance(outcome, Failure):
        raise AssertionError(f"the run at {described(points[outcome.id - first])} failed: {outcome.reason}")
    require(not rest, "run_batch must work on several points at once")
    return outcome


def _collected(run: Callable[[], Mapping[str, object]], specification: Specification) -> Results:
    try:
        return collect(run(), np.zeros(1, np.int64), specification.variables, is_batch=False)
    except BadResult as error:
        raise AssertionError(f"run must agree with run_batch, but {reason(error)}") from None


def _as_a_worker_gets_it(simulator: Simulator) -> Simulator:
    try:
        copy: Simulator = pickle.loads(pickled(Runner(simulator, {}, RunFolders(Path())))).simulator
    except Exception as error:
        raise AssertionError(f"it must survive pickling, even after a run. {reason(error)}") from None
    return copy


def _require_same(alone: Results, other: Results, promise: str, row: int = 0) -> None:
    for name, values in alone.values.items():
        pair = np.nan_to_num(values[0]), np.nan_to_num(other.values[name][row])
        require(agree(*pair, tolerance=1e-9), f"{promise}, but {name} differs")
