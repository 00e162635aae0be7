"""The `sklearn` backend: any of scikit-learn's own regressors."""

from ivcore import Backend, hookimpl
from ivcore_sklearn.backend import ScikitLearn


@hookimpl
def ivcore_backends() -> list[type[Backend]]:
    return [ScikitLearn]
