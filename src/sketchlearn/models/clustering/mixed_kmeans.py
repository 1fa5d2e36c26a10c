"""K-means on rows decoded from the pair tables, for categories, dates and a few chosen columns."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import listing
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.crowding import crowded_columns, with_linear_ties
from sketchlearn.decoding.mixed_rows import Effort, mixed_rows
from sketchlearn.decoding.space import fine_size, rough_size
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import KMeansModel, by_weight, with_explained
from sketchlearn.models.density_verdict import CLUSTER_LIMIT, crossed_cost
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.verdict import Verdict, noise_reasons
from sketchlearn.points.kmeans import Cloud, cluster
from sketchlearn.tables.batch import Batch, join
from sketchlearn.tables.dates import DAY

# Far more rows are drawn than are clustered, so that the rare far ones can be given their due.
EFFORT = Effort(components=512, steps=60, rows=100_000)
MOST_LEVELS = 128  # of one category; rarer ones are too light to draw a centre to themselves
# The most that the centres may save in crowded columns, as a share of their cost. It is generous
# because the exact moments restore most of those columns' correlations.
DRIFT_LIMIT = 1 / 3
LEVEL_SCALE = np.sqrt(2)  # so that two rows of different levels are 1 apart


def can_decode_pairs(subset: Subset) -> bool:
    return all(s.profile.is_paired(name) for s in subset.sketches for name in subset.schema.names)


@dataclass(frozen=True)
class MixedDecoding:
    """Two independent decodings of the pair tables, which serve every K."""

    subset: Subset
    inputs: Inputs
    replicates: list[Batch]

    @classmethod
    def of(cls, subset: Subset, rng: np.random.Generator) -> "MixedDecoding":
        with serial_blas():
            replicates = [
                join([mixed_rows(sketch, subset.schema, EFFORT, rng) for sketch in subset.sketches])
                for _ in range(2)
            ]
            replicates = [with_linear_ties(rows, subset) for rows in replicates]
        levels = {name: _commonest(subset, name) for name in subset.schema.categories}
        return cls(subset, Inputs(subset.schema, subset.means, levels), replicates)

    def kmeans(self, count: int, standardize: bool, rng: np.random.Generator) -> KMeansModel:
        scale, means = self._scale(standardize), self.subset.means
        centre = np.r_[means, np.zeros(len(scale) - len(means))]

        def clouds(size: int) -> list[Cloud]:
            samples = [self._coreset(rows, scale, size // 2, rng) for rows in self.replicates]
            return [Cloud((self.inputs.vectors(s) - centre) / scale, w) for s, w in samples]

        count = min(count, self.subset.rows)
        with serial_blas():
            halves, rough = clouds(fine_size(count)), clouds(rough_size(count))
            points = Cloud.join(halves)
            centres, weights = by_weight(points, cluster(Cloud.join(rough), points, count, rng))
            cost, total = points.cost(centres), points.cost((weights @ centres)[None])
            disagreement = (
                crossed_cost(halves[0], halves[1], centres) / cost if cost > 1e-12 * total else 0.0
            )
        explained = max(1 - cost / total, 0) if total else 1.0
        between = weights @ (centres - weights @ centres) ** 2
        verdict = self._verdict(disagreement, between / max(cost, 1e-12 * total, 1e-300))
        verdict = with_explained(verdict, explained, points, len(centres), None, rng)
        centres = centre + centres * scale
        centres[:, len(means) :] = centres[:, len(means) :].clip(0, 1)
        return KMeansModel(self.inputs, verdict, centres, weights, scale, cost, explained)

    def rejudged(
        self, model: KMeansModel, standardize: bool, rng: np.random.Generator
    ) -> KMeansModel:
        """A model from the features, called good if the pair tables offer no better one.

        Two densities may disagree, or miss a column's shape, in ways that do not move the centres.
        """
        rival, rows = self.kmeans(len(model.centers), standardize, rng), join(self.replicates)
        vectors = self.inputs.vectors(rows)
        own, best = (rows.weights_or_empty @ one.nearest(vectors)[1] for one in (model, rival))
        regret = max(own / (best or 1) - 1, 0)
        evidence = model.verdict.evidence | {"regret": float(regret)}
        if regret > CLUSTER_LIMIT or not rival.verdict.good:
            return replace(model, verdict=replace(model.verdict, evidence=evidence))
        evidence |= {"disagreement": float(regret), "limit": CLUSTER_LIMIT}
        return replace(model, verdict=Verdict((), evidence))

    def _scale(self, standardize: bool) -> Array:
        """Unless they are standardised, numbers are in their own units and dates in days."""
        schema, rows = self.subset.schema, self.replicates[0]
        numbers, dates = np.ones(len(schema.numbers)), np.full(len(schema.dates), float(DAY))
        if standardize and schema.numbers:
            numbers = np.sqrt(self.subset.moments.variance)
        if standardize and schema.dates:
            squares = np.nan_to_num(rows.dates - self.subset.means[len(numbers) :]) ** 2
            dates = np.sqrt(np.average(squares, axis=0, weights=rows.weights))
        one_hot = np.full(self.inputs.width - len(numbers) - len(dates), LEVEL_SCALE)
        return or_one(np.r_[numbers, dates, one_hot])

    def _coreset(
        self, rows: Batch, scale: Array, size: int, rng: np.random.Generator
    ) -> tuple[Batch, Array]:
        """Fewer rows, with weights that add up to ½. Far rows are the likelier to be kept."""
        means, weights = self.subset.means, rows.weights_or_empty / self.subset.weight / 2
        offsets = np.nan_to_num(rows.continuous.T - means) / scale[: len(means)]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        odds = weights * (1 + squares / (np.average(squares, weights=weights) or 1))
        order = np.argsort(squares, kind="stable")
        marks = (np.arange(size) + rng.random()) / size * odds.sum()
        places = np.minimum(np.searchsorted(np.cumsum(odds[order]), marks), len(order) - 1)
        chosen, times = np.unique(order[places], return_counts=True)
        kept = times * weights[chosen] / odds[chosen]
        return rows.take(chosen), kept / kept.sum() / 2

    def _verdict(self, disagreement: float, stakes: Array) -> Verdict:
        """`stakes` is the centres' variance along each entry of a vector, over their cost."""
        reasons = noise_reasons(self.subset.sketches[0])
        if disagreement > CLUSTER_LIMIT:
            reasons.append(
                f"two decodings of the pair tables disagree by {disagreement:.1%} (limit "
                f"{CLUSTER_LIMIT:.1%}); fewer clusters or columns would need less detail"
            )
        drifted = crowded_columns(self.subset, self.subset.schema.names)
        drift = float(sum(stakes[self.inputs.spans()[name]].sum() for name in drifted))
        if drift > DRIFT_LIMIT:
            reasons.append(
                f"the rows have drifted past the first sketch's bins in {listing(drifted)}, whose "
                "ties to other columns are lost; sketch the rows again without --like"
            )
        evidence = {
            "disagreement": max(float(disagreement), 0),
            "limit": CLUSTER_LIMIT,
            "drift": drift,
        }
        return Verdict(tuple(reasons), evidence)


def _commonest(subset: Subset, name: str) -> list[str | None]:
    counts, missing = Counter[str](), 0.0
    for sketch in subset.sketches:
        counts.update(sketch.profile[name].counts())
        missing += sketch.profile[name].missing
    return [*(level for level, _ in counts.most_common(MOST_LEVELS)), *[None] * (missing > 0)]
