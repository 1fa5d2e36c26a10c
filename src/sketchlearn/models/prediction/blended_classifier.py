"""A classifier whose log-odds are a sum of a linear model, an additive one and class mixtures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import names, require
from sketchlearn.base.arrays import Array
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import ClassifierModel, numbers
from sketchlearn.models.prediction.class_mixtures import ClassMixtures
from sketchlearn.models.prediction.terms import (
    Terms,
    summed_effects,
    surprise,
    terms_fields,
    terms_from,
)
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.points.gaussians import normalise

PARTS = ("linear", "additive", "mixture")
# The least ratio of a class's density to that of all the rows. The tails of Gaussians are far
# thinner than those of real columns, and must not overrule the other parts.
LEAST_RATIO = 1e-4


@dataclass(frozen=True, eq=False)
class BlendedClassifier(ClassifierModel):
    """`blend` holds each part's weight. The slopes and the terms have theirs multiplied in."""

    kind = "blended classifier"
    blend: Mapping[str, float]
    intercepts: Array
    slopes: Array  # numbers × classes
    terms: Terms
    mixtures: ClassMixtures | None

    def probabilities(self, rows: Array) -> Array:
        values = rows[:, : len(self.slopes)]
        scores = self.intercepts + values @ self.slopes
        scores += summed_effects(self.terms, self.inputs, rows)
        if self.mixtures:
            ratios = log_ratios(self.mixtures.log_densities(values), self.priors)
            scores += self.blend["mixture"] * ratios
        return normalise(scores.T)[0].T

    def anomaly_score(self, rows: Array) -> Array:
        """From the shares of the row's bins, and its density if the model has mixtures."""
        total = surprise(self.terms, self.inputs, rows)
        if self.mixtures:
            total += self.mixtures.anomaly_score(rows[:, : len(self.slopes)])
        return total

    def fields(self) -> dict[str, Any]:
        own = {n: getattr(self, n) for n in ("classes", "priors", "blend", "intercepts", "slopes")}
        mixtures = self.mixtures.fields() if self.mixtures else {"directions": [], "mixtures": []}
        return mixtures | own | {"terms": terms_fields(self.terms)}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        classes, columns = names(fields["classes"]), inputs.schema.numbers
        priors, intercepts = (numbers(fields[n], len(classes)) for n in ("priors", "intercepts"))
        require((priors > 0).all())
        blend = {n: float(numbers(fields["blend"][n])) for n in PARTS}
        slopes = numbers(np.reshape(fields["slopes"], (-1, len(classes))), len(columns), None)
        terms, mixtures = terms_from(fields["terms"], inputs, len(classes)), None
        if fields["mixtures"]:
            mixtures = ClassMixtures.from_fields(Inputs.of_numbers(columns), verdict, fields)
        return cls(inputs, verdict, classes, priors, blend, intercepts, slopes, terms, mixtures)


def log_ratios(log_densities: Array, priors: Array) -> Array:
    """The log of each class's density over that of all the rows, as rows × classes."""
    return np.log(normalise((log_densities + np.log(priors)).T)[0].T / priors + LEAST_RATIO)
