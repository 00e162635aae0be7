"""From the simulator to the real system, by the discrepancies that the study declares."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ivcore.analysis.discrepancy.cloud import Cloud
from ivcore.analysis.discrepancy.perturbations import base_normals, declared_perturbations, quantiles_of
from ivcore.analysis.discrepancy.response import Response
from ivcore.analysis.featured import declared_scale
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.points import in_chunks
from ivcore.emulation.prediction import Prediction
from ivcore.emulation.routes import PointBatch, Route
from ivcore.emulation.selection import Part
from ivcore.schema.discrepancy import Discrepancy
from ivcore.schema.errors import UserError, listing, suggestion
from ivcore.schema.space import Array

_DRAWS, _PAIRINGS = 256, 8
_QUANTILES, _LEVELS = ("lower", "median", "upper"), (0.025, 0.5, 0.975)
_NEAREST_RUNS, _SHARE_NEAREST = 50, 0.25


class RealSystem:
    """An emulator together with the discrepancies in its specification, and over those any given by variable."""

    def __init__(self, emulator: Emulator, discrepancies: Mapping[str, Any] | None = None) -> None:
        self.emulator, self.discrepancies = emulator, emulator.specification.discrepancies
        for name, given in (discrepancies or {}).items():
            if name not in (known := emulator.specification.variables):
                raise UserError(f"discrepancies: no variable {name!r}. {suggestion(name, known)}")
            self.discrepancies[name] = Discrepancy.parse(given, name)
        self._internal = declared_perturbations(emulator, self.discrepancies, internal=True)
        self._own = self._internal | declared_perturbations(emulator, self.discrepancies, internal=False)

    @cached_property
    def _response(self) -> Response:
        return Response(self.emulator, Cloud(self.emulator), self._internal, _DRAWS, self.emulator.specification.seed)

    def _is_reached(self, variable: str) -> bool:
        """Whether internal discrepancies act on it through stage 2."""
        return bool(self._internal) and variable in self.emulator.chained_outputs

    def notes(self, variables: Iterable[str]) -> tuple[str, ...]:
        """What may make the internal discrepancies' effect on these too small."""
        if self.emulator.known_sd or not any(map(self._is_reached, variables)):
            return ()
        collinear = self._response.cloud.collinear
        if not (unclear := [name for name in self._internal if collinear.get(name, True)]):
            return ()
        return (
            f"The runs do not show {listing(unclear)} varying apart from the other processes, so the effect of "
            "that discrepancy on the outputs may be understated. Give stage_2 if you know it.",
        )

    def check_declared(self) -> None:
        if not self.discrepancies:
            raise UserError(
                "No variable declares a discrepancy, so the real system would be just the simulator. Give an "
                "intermediate or an output one, as in discrepancy = { relative_sd = 0.1 }."
            )

    def predict(self, points: Any, elements: Elements = None, route: Route = "stacked") -> Prediction:
        """As `Emulator.predict`, but of the real system at those inputs."""
        emulator = self.emulator
        self.check_declared()
        simulated, given = emulator.predict(points, elements, route), emulator.points(points)
        found = {name: getattr(simulated, name).copy() for name in ("mean", "sd", "lower", "median", "upper")}
        parts = [p for p in simulated.selection.parts if p.variable in self._own or self._is_reached(p.variable)]
        size = _PAIRINGS * _DRAWS * simulated.selection.size
        if any(self._is_reached(part.variable) for part in parts):
            size = max(size, self._response.values_a_point(simulated.selection.size))

        def fill(rows: slice) -> None:
            for part in parts:
                where = rows, part.columns
                before, after = self._drawn(part, given.unit(rows), *(found[key][where] for key in _QUANTILES))
                found["mean"][where] += (after - before).mean(axis=1)
                variance = found["sd"][where] ** 2 + np.maximum(after.var(axis=1) - before.var(axis=1), 0)
                found["sd"][where] = np.sqrt(variance)
                # Taking changes cancels most of the draws' own error.
                changes = quantiles_of(after, _LEVELS) - quantiles_of(before, _LEVELS)
                for key, change in zip(_QUANTILES, changes, strict=True):
                    found[key][where] += change

        in_chunks(fill, given.count, size, 100 * size)
        noise_share = simulated.noise_share * simulated.sd / (found["sd"] + 1e-300)
        return replace(simulated, noise_share=noise_share, **found)

    @cached_property
    def _normals(self) -> Array:
        """Two columns: for the emulator's error, and for the variable's own discrepancy."""
        return base_normals(_PAIRINGS * _DRAWS, 2, self.emulator.specification.seed + 1)

    def _drawn(self, part: Part, unit: Array, lower: Array, median: Array, upper: Array) -> tuple[Array, Array]:
        """(m, draws, k) values of the simulator, from its quantiles, and the same with every discrepancy added."""
        errors, normals = self._normals[:, :1], self._normals[:, 1:]
        low, middle, high = (part.transform.forward(each)[:, None] for each in (lower, median, upper))
        before = after = part.own(middle + errors / 1.959964 * np.where(errors < 0, middle - low, high - middle))
        if self._is_reached(part.variable):
            batch, scale = PointBatch(self.emulator, unit), declared_scale(self.emulator, part.variable)
            components = np.hstack([batch.mean(name) for name in self.emulator.blocks["stage 1"]])
            still, moved = map(scale.forward, self._response(part, unit, components))
            after = scale.inverse(scale.forward(before) + np.tile(moved - still, (1, _PAIRINGS, 1)))
        own = self._own.get(part.variable)
        return before, own.applied(after, part.positions, normals) if own else after

    def covariance(self, part: Part, values: Array, *, is_full: bool) -> Array:
        """Of the discrepancy in these k elements where they have these values, in own units: (k, k), or (k,)."""
        found = np.zeros((len(values),) * (1 + is_full))
        if own := self._own.get(part.variable):
            sd = own.sd[part.positions] * (values if own.is_relative else 1)
            same = part.positions[:, None] == part.positions if is_full else None
            found += sd**2 if same is None else np.outer(sd, sd) * np.where(same, 1, own.correlation)
        if self._is_reached(part.variable):
            # Only inputs that give about these values are in doubt, so runs like those set the size.
            record, response = self.emulator.record, self._response
            scale = declared_scale(self.emulator, part.variable)
            runs = scale.forward(part.own(part.decode(record.components[part.variable])))
            gaps = np.nan_to_num((runs - scale.forward(values)) / (runs.std(axis=0) + 1e-100))
            nearest = np.argsort(abs(gaps).sum(axis=1))[: min(_NEAREST_RUNS, 1 + int(_SHARE_NEAREST * len(runs)))]
            for rows in response.chunks(len(nearest), len(values)):
                still, moved = response(part, record.inputs[nearest[rows]], response.cloud.components[nearest[rows]])
                changes = np.nan_to_num(moved - still).reshape(-1, len(values)) / np.sqrt(len(nearest) * _DRAWS)
                found += changes.T @ changes if is_full else np.sum(changes**2, axis=0)
        return found
