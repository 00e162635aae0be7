"""The methods of `Study` that put a question to its emulator. Each imports its analysis on use."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import numpy as np
    from distributed import Client
    from numpy.typing import NDArray

    from ivcore.analysis.comparison import Comparison
    from ivcore.analysis.discrepancy import Discrepancies
    from ivcore.analysis.distribution import Distribution, Given
    from ivcore.analysis.probability import Outcomes, Probability
    from ivcore.analysis.processes import Processes
    from ivcore.analysis.sensitivity import Measures, Method, Sensitivity
    from ivcore.analysis.suggestion import Suggestion
    from ivcore.analysis.validation import Validation
    from ivcore.emulation.emulator import Elements, Emulator
    from ivcore.emulation.exporting.languages import LanguageName
    from ivcore.emulation.exporting.source import Export
    from ivcore.emulation.prediction import Prediction
    from ivcore.emulation.routes import Route
    from ivcore.runs.batches import Source
    from ivcore.schema.events import Events
    from ivcore.study.folder import Study
    from ivcore.study.suggesting import SuggestedRuns


class Questions:
    """A base of `Study` alone."""

    @property
    def _study(self) -> "Study":
        return cast("Study", self)

    def emulators_at(self, points: Any) -> "list[tuple[Emulator, NDArray[np.intp]]]":
        """Each emulator with its rows of `points`: a point gets the latest one whose region holds it."""
        from ivcore.study.predicting import emulators_at

        return emulators_at(self._study, points)

    def predict(
        self, points: Any, elements: "Elements" = None, route: "Route" = "stacked", *, real: bool = False
    ) -> "Prediction":
        """As `Emulator.predict`, with at each point the latest emulator whose region holds it.

        With `real`, it is of the real system: the discrepancies that the study declares are added.
        """
        from ivcore.study.predicting import predict

        return predict(self._study, points, elements, route, real)

    def validate(self, runs: "Source | None" = None, elements: "Elements" = None, *, loo: bool = False) -> "Validation":
        """Test the emulator by refitting in folds, on other `runs`, or with `loo` by its own leave-one-out."""
        from ivcore.study.validating import validate

        return validate(self._study, runs, elements, loo)

    def distribution(
        self, inputs: Mapping[str, Any] | None = None, correlations: Sequence[Any] = (), samples: Any = None
    ) -> "Distribution":
        """The inputs' distribution in `study.toml`, under what is given here. `samples` is a DataFrame or a path."""
        from ivcore.study.distributions import distribution

        return distribution(self._study, inputs, correlations, samples)

    def sensitivity(
        self,
        elements: "Elements" = None,
        *,
        method: "Method" = "sobol",
        distribution: "Given" = None,
        region: bool = False,
    ) -> "Sensitivity | Measures":
        """Which inputs drive each component: under their distribution, and with `region` inside what the waves left."""
        from ivcore.study.sensitivity import sensitivity

        return sensitivity(self._study, elements, method, distribution, region)

    def probability(
        self, events: "Events", distribution: "Given" = None, *, region: bool = False, independent_runs: bool = False
    ) -> "Probability":
        """The chance that a run meets all the `events`, each as `"peak > 3"` or a name in `[events]`.

        `distribution` is laid over the study's. With `region`, only inputs that the waves left count.
        `independent_runs` says that the runs are independent draws from it, and adds the plain Monte Carlo estimate.
        """
        from ivcore.study.probability import probability

        return probability(self._study, events, distribution, region, independent_runs)

    def outcomes(
        self, elements: "Elements" = None, distribution: "Given" = None, *, region: bool = False
    ) -> "Outcomes":
        """Means, quantiles and histograms of `elements`, by default the outputs' components, as for `probability`."""
        from ivcore.study.probability import outcomes

        return outcomes(self._study, elements, distribution, region)

    def processes(self, elements: "Elements" = None) -> "Processes":
        """Which inputs drive each process, and each process's share of each output, over the whole box."""
        from ivcore.study.processes import processes

        return processes(self._study, elements)

    def discrepancy(
        self,
        elements: "Elements" = None,
        *,
        runs: int = 100,
        share: float | None = None,
        correlation: float | None = None,
    ) -> "Discrepancies":
        """Rank the processes by the variance that an error in each induces in the outputs. See `ivcore.discrepancy`."""
        from ivcore.study.discrepancy import discrepancy

        return discrepancy(self._study, elements, runs, share, correlation)

    def suggest(
        self,
        n: int,
        elements: "Elements" = None,
        *,
        event: "Events | None" = None,
        distribution: "Given" = None,
        edge: bool = False,
    ) -> "Suggestion":
        """The `n` runs that would do most for the accuracy of `elements`, for an `event`, or for the region's `edge`.

        They are handed out as by `design`: those still pending for the same goal come first.
        """
        from ivcore.study.suggesting import Aim, hand_out

        return hand_out(self._study, n, Aim.of(self._study, n, elements, event, distribution, edge))

    def run_suggested(
        self,
        n: int,
        elements: "Elements" = None,
        *,
        event: "Events | None" = None,
        distribution: "Given" = None,
        edge: bool = False,
        precision: float | None = None,
        budget: int | None = None,
        workers: int | None = None,
        scheduler: "str | Client | None" = None,
    ) -> "SuggestedRuns":
        """Make the runs that `suggest` gives, and refit. Calling again resumes.

        With a `precision` or a `budget`, repeat until the goal is met that well or the study has that many runs.
        """
        from ivcore.study.suggesting import Aim, run_batches

        aim = Aim.of(self._study, n, elements, event, distribution, edge)
        return run_batches(self._study, n, aim, precision, budget, workers=workers, scheduler=scheduler)

    def compare(self, other: "Study") -> "Comparison":
        """Where the variables that two studies share differ, and whether each one's stage 2 holds in the other."""
        from ivcore.study.processes import compare

        return compare(self._study, other)

    def export(
        self,
        language: "LanguageName",
        elements: "Elements" = None,
        *,
        name: str = "emulator",
        sd: bool = True,
        region: bool = False,
    ) -> "Export":
        """As `Emulator.export`, of `box_emulator`, or with `region` of the latest one, which holds only there."""
        from ivcore.study.exporting import export

        return export(self._study, language, elements, name, sd, region)
