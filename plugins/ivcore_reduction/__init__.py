"""The bundled reducers."""

from ivcore import Reducer, hookimpl
from ivcore_reduction.reducers import Coordinates, PrincipalComponents, PrincipalVariables


@hookimpl
def ivcore_reducers() -> list[type[Reducer]]:
    return [PrincipalVariables, PrincipalComponents, Coordinates]
