"""From a name and plain options to a regressor.

Both may come from a saved file. So a name is only ever looked up among scikit-learn's regressors, never imported,
and options stay data.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from inspect import signature
from typing import Any

from ivcore import UserError

_REFUSED = {
    "n_jobs": "ivcore spreads the work over cores itself",
    "random_state": "the study's seed sets it",
    "verbose": "ivcore reports progress itself",
}


@cache
def _known() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter="regressor"))


def _closest(name: str, known: Mapping[str, Any]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def _value(value: Any, seed: int) -> Any:
    """A table with the key `regressor` stands for a regressor inside another."""
    if isinstance(value, list):
        return [_value(item, seed) for item in value]
    if isinstance(value, dict) and "regressor" in value:
        options = value.get("options", {})
        if value.keys() - {"regressor", "options"} or not isinstance(options, dict):
            raise UserError('Write an inner regressor as { regressor = "Ridge", options = { alpha = 2 } }.')
        return build(str(value["regressor"]), options, seed)
    return value


def build(name: str, options: Mapping[str, Any], seed: int) -> Any:
    if name not in _known():
        raise UserError(f"scikit-learn has no regressor {name!r}. {_closest(name, _known())}")
    kind = _known()[name]
    parameters = signature(kind).parameters
    for option in options:
        if option not in parameters:
            raise UserError(f"{name} has no option {option!r}. {_closest(option, parameters)}")
        if option in _REFUSED:
            raise UserError(f"Remove the option {option!r} of {name}: {_REFUSED[option]}.")
    for option, parameter in parameters.items():
        if parameter.default is parameter.empty and option not in options:
            raise UserError(f"{name} needs the option {option!r}. Add it.")
    seeded = {"random_state": seed % 2**32} if "random_state" in parameters else {}
    return kind(**{option: _value(value, seed) for option, value in options.items()}, **seeded)
