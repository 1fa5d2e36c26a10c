"""What every fitted model has: inputs, a verdict, predictions, and a place in a JSON file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.points.gaussians import Gaussians


@dataclass(frozen=True, eq=False)
class Model(ABC):
    kind: ClassVar[str]
    takes_gaps: ClassVar[bool] = False  # whether it can score a vector that has NaN
    inputs: Inputs
    verdict: Verdict

    @property
    def columns(self) -> tuple[str, ...]:
        """The numbers that it uses."""
        return self.inputs.schema.numbers

    @property
    def outputs(self) -> list[str]:
        """The names of the columns that `predict` gives."""
        return ["prediction"]

    @abstractmethod
    def predict(self, rows: Array) -> Array:
        """One value, or one row of outputs, for each of the vectors that `inputs` makes."""

    def anomaly_score(self, vectors: Array) -> Array:
        """A score for each vector, which is higher the less it is like the sketched rows."""
        raise InputError(
            f"a {self.kind} model does not know which rows are usual, so it gives no scores; "
            "a k-means, gmm or pca model does"
        )

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """The rest of the model's file."""

    @classmethod
    @abstractmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self: ...


@dataclass(frozen=True, eq=False)
class ClassifierModel(Model):
    classes: tuple[str, ...]
    priors: Array  # each class's share of the rows

    @abstractmethod
    def probabilities(self, rows: Array) -> Array:
        """Rows × classes."""

    def predict(self, rows: Array) -> Array:
        return np.array(self.classes, object)[self.probabilities(rows).argmax(axis=1)]


@runtime_checkable
class Probabilistic(Protocol):
    """A classifier or a mixture: its prediction is the likeliest of its `classes`."""

    @property
    def classes(self) -> Sequence[str] | Sequence[int]: ...

    def probabilities(self, rows: Array, /) -> Array:
        """Rows × classes."""


def mixture_fields(mixture: Gaussians) -> dict[str, Any]:
    count, width = mixture.means.shape
    limits.check_bytes(64 * count * width**2, "the covariances as JSON", "use fewer components")
    return {"weights": mixture.weights, "means": mixture.means, "covariances": mixture.matrices}


def mixture_from(fields: Any, width: int) -> Gaussians:
    weights = numbers(fields["weights"], None)
    means = numbers(fields["means"], len(weights), width)
    covariances = numbers(fields["covariances"], len(weights), width, width)
    require(len(weights) and (weights > 0).all())
    np.linalg.cholesky(covariances)
    return Gaussians(weights, means, covariances)


def numbers(values: Any, *shape: int | None) -> Array:
    return shaped(values, *shape, kinds="if").astype(np.float64)
