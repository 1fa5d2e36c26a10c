"""Boosted trees, as plain arrays that a model file can hold. scikit-learn trains them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import names, require, shaped
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import ClassifierModel, Model, numbers
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.points.gaussians import normalise

LARGEST = 1e300  # in place of a threshold of ∞, which JSON cannot hold


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The nodes of all the trees, end to end. Tree k adds to score k mod the number of scores."""

    starts: Array  # of each score
    roots: Array
    # For each node: its input or −1 for a leaf, and its child if that is low, high, or missing.
    steps: Array
    values: Array  # its threshold, up to which an input is low, or else the leaf's value

    @classmethod
    def of(cls, fitted: Any) -> "Ensemble":
        """From `HistGradientBoosting`, which shows its trees only through private attributes."""
        trees = [tree.nodes for trees in fitted._predictors for tree in trees]
        sizes = list(map(len, trees))
        nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
        is_leaf, offsets = nodes["is_leaf"] > 0, roots.repeat(sizes)
        left, right = nodes["left"] + offsets, nodes["right"] + offsets
        steps = np.c_[
            nodes["feature_idx"], left, right, np.where(nodes["missing_go_to_left"], left, right)
        ]
        values = np.where(is_leaf, nodes["value"], nodes["num_threshold"].clip(max=LARGEST))
        starts = np.ravel(fitted._baseline_prediction)
        return cls(starts, roots, np.where(is_leaf[:, None], -1, steps).astype(np.int64), values)

    def __call__(self, vectors: Array) -> Array:
        """Rows × scores."""
        from sketchlearn.models.prediction.boosted_loops import TILE, add_trees

        scores = np.tile(self.starts, (len(vectors), 1))
        rows = compilable(vectors.astype(np.float64, copy=False))
        add_trees(
            rows, self.roots, self.steps, self.values, scores, *np.empty((2, TILE), np.uint32)
        )
        return scores

    def uses(self, width: int) -> Array:
        """The share of the splits that is on each input."""
        counts = np.bincount(self.steps[self.steps[:, 0] >= 0, 0], minlength=width)
        return counts / (counts.sum() or 1)

    @classmethod
    def from_fields(cls, fields: Any, width: int, scores: int) -> "Ensemble":
        """The loop checks no bounds, and would not end if a child came before its parent."""
        steps = shaped(fields["steps"], None, 4, kinds="i").astype(np.int64)
        roots = shaped(fields["roots"], None, kinds="i").astype(np.int64)
        require(steps[:, 0].max() < width)
        require(roots.min() >= 0 and max(roots.max(), steps[:, 1:].max()) < len(steps))
        inner = np.flatnonzero(steps[:, 0] >= 0)
        require((steps[inner, 1:] > inner[:, None]).all())
        starts, values = numbers(fields["starts"], scores), numbers(fields["values"], len(steps))
        return cls(starts, roots, steps, values)


@dataclass(frozen=True, eq=False)
class BoostedRegression(Model):
    """Its inputs are coded, and have no means, since the trees know where a missing cell goes."""

    kind = "trees regression"
    takes_gaps = True
    target: str
    trees: Ensemble

    def predict(self, rows: Array) -> Array:
        return self.trees(rows)[:, 0]

    def fields(self) -> dict[str, Any]:
        return {"target": self.target, "trees": vars(self.trees)}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        trees = Ensemble.from_fields(fields["trees"], inputs.width, 1)
        return cls(inputs, verdict, str(fields["target"]), trees)


@dataclass(frozen=True, eq=False)
class BoostedClassifier(ClassifierModel):
    """Two classes have one score, the log-odds of the second. More have a score each."""

    kind = "trees classifier"
    takes_gaps = True
    trees: Ensemble

    def probabilities(self, rows: Array) -> Array:
        scores = self.trees(rows)
        return normalise(np.pad(scores, ((0, 0), (len(self.classes) - scores.shape[1], 0))).T)[0].T

    def fields(self) -> dict[str, Any]:
        return {"classes": self.classes, "priors": self.priors, "trees": vars(self.trees)}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        classes = names(fields["classes"])
        scores = 1 if len(classes) == 2 else len(classes)
        trees = Ensemble.from_fields(fields["trees"], inputs.width, scores)
        return cls(inputs, verdict, classes, numbers(fields["priors"], len(classes)), trees)
