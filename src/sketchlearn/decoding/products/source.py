"""Rows of numbers, dates and categories from the pair tables."""

from dataclasses import replace

import numpy as np

from sketchlearn.decoding.corrections import match_moments, pair_margin, rake
from sketchlearn.decoding.filling import rows_in_bins
from sketchlearn.decoding.products.far import FarRows
from sketchlearn.decoding.products.mixture import PairShares, Products, fit_products
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch, join

STEPS = 60  # of EM, in fitting the mixture
RAKING_ROUNDS = 4  # the rows already lie close to the exact tables


class ProductSource(RowSource):
    """Draws each row's bins from a mixture of product distributions, and then its cells."""

    name = "products"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        # Some uses need only one replicate, so each is decoded when it is first drawn from.
        self._generators = rng.spawn(2)
        self._mixtures: dict[int, list[Products]] = {}
        self._far: dict[int, FarRows | None] = {}  # by the place of their sketch
        if purpose.use == "kmeans":
            self._far = {k: FarRows.of(own, subset, rng) for k, own in enumerate(subset.sketches)}

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        subset, sketches = self.subset, self.subset.sketches
        if replicate not in self._mixtures:
            own = self._generators[replicate]
            self._mixtures[replicate] = [self._fitted(sketch, own) for sketch in sketches]
        batches = []
        for k, products in enumerate(self._mixtures[replicate]):
            rows = self._rows(sketches[k], products, count // len(sketches), rng)
            batches.append(far.put_in(rows, rng, replicate) if (far := self._far.get(k)) else rows)
        rows = join(batches)
        if self.purpose.use == "kmeans" and set(subset.crowded) & set(subset.schema.numbers):
            # The tables have lost a crowded column's ties, but the moments still know them.
            missing, moments = np.isnan(rows.numbers), subset.moments
            filled, weights = np.where(missing, moments.mean, rows.numbers), rows.weights_or_empty
            tied = match_moments(filled, weights, moments.mean, moments.covariance, rng)
            return replace(rows, numbers=np.where(missing, np.nan, tied))
        return rows

    def _fitted(self, sketch: Sketch, rng: np.random.Generator) -> Products:
        names, count = self.subset.schema.by_kind, self.purpose.products
        shares = PairShares.of(sketch.profile.pairs_of(*names), names)
        if self.purpose.use == "prediction":
            count = min(count, 2 * sketch.n_rows)
        if self.purpose.target is not None:
            return _fitted_by_bin(shares, names.index(self.purpose.target), count, rng)
        return fit_products(shares, rng, weights=np.full(count, 1 / count), steps=STEPS)

    def _rows(
        self, sketch: Sketch, products: Products, count: int, rng: np.random.Generator
    ) -> Batch:
        """Every component gets as many rows, so that the light ones are well drawn too."""
        schema, target = self.subset.schema, self.purpose.target
        counts = np.full(len(products.weights), -(-count // len(products.weights)))
        bins = dict(zip(schema.by_kind, products.draw(counts, rng), strict=True))
        pairs = sketch.profile.pairs_of(*bins)
        margins = [(own, pairs.margin(name)) for name, own in bins.items()]
        if target is not None:
            margins = [pair_margin(bins[target], bins[n], pairs.table(target, n)) for n in bins]
            margins.append((bins[target], pairs.margin(target)))
        weights = np.repeat(products.weights, counts).astype(float)
        weights = rake(weights * sketch.weight / weights.sum(), margins * RAKING_ROUNDS)
        return rows_in_bins(sketch.profile, schema, pairs.binning.bins, bins, weights, rng)


def _fitted_by_bin(
    shares: PairShares, column: int, count: int, rng: np.random.Generator
) -> Products:
    """A mixture in which each bin of one column has components of its own, a rare one too."""
    span = shares.spans[column]
    masses = shares.matrix.diagonal()[span]
    sizes = np.ceil(count * np.sqrt(masses) / np.sqrt(masses).sum()).astype(int)
    owner = np.repeat(np.arange(len(masses)), sizes)
    start = np.ones((len(shares.matrix), len(owner)))
    start[span] = np.arange(len(masses))[:, None] == owner
    products = fit_products(shares, rng, weights=(masses / sizes)[owner], steps=STEPS, start=start)
    products.chances[span] = start[span]
    return products
