"""The `sklearn` backend. scikit-learn loads on first use, because it is slow to import."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import Field, JsonValue

from ivcore import Backend, Block, Training
from ivcore_sklearn.block import RegressorBlock, SavedBlock
from ivcore_sklearn.regressors import build


class ScikitLearn(Backend):
    """Any scikit-learn regressor, with intervals from cross-validation."""

    name: ClassVar[str] = "sklearn"

    regressor: str = "ExtraTreesRegressor"
    """The name of one of scikit-learn's own regressors."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Its parameters, as scikit-learn names them."""
    folds: int = Field(5, ge=2)
    """Of the cross-validation that sets the intervals."""

    def fit(self, training: Training) -> Block:
        return RegressorBlock.fit(build(self.regressor, self.options, training.seed), training, self.folds)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Block:
        record = SavedBlock.read(state)
        return RegressorBlock.refit(build(self.regressor, self.options, int(record.seed)), record)
