"""Weighted rows, each with its class or its target's bin, that a predictor is fitted to.

Rare classes get more than their share of the rows, and less weight for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.corrections import match_moments
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.source import PRODUCTS, Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch, join

MOST_ROWS, MOST_VALUES = 32_000, 4_000_000  # in one decoding, which bounds the time of a fit
MOST_SCORES = 800_000  # its rows times the classes, which does so where those are many
DRAWS_A_ROW = 30  # decoded rows for each real one; more would tell nothing new of a small table
FEWEST_DRAWS = 30  # for any class, so that a rare one can still be fitted
FEWEST_PRODUCTS = 96  # for a class that is decoded from pair tables of its own


@dataclass(frozen=True)
class Labelled:
    """`values` holds the rows' numbers with no cell missing, and with each class's exact mean and
    covariance. Only classes that are groups have those."""

    rows: Batch
    labels: Array
    values: Array | None = None

    @property
    def shares(self) -> Array:
        return self.rows.weights_or_empty / self.rows.weights_or_empty.sum()


def _draws(subset: Subset) -> int:
    return min(MOST_ROWS, DRAWS_A_ROW * subset.rows, MOST_VALUES // len(subset.schema))


def target_source(inputs: Subset, target: str, rng: np.random.Generator) -> RowSource:
    """Its rows match the target's exact table with each of the inputs."""
    whole = inputs.select([*inputs.schema.names, target])
    return choose_source(whole, Purpose("prediction", target=target), rng)


def by_target(source: RowSource, replicate: int, rng: np.random.Generator) -> Labelled:
    """Rows of the inputs, labelled by their target's bin. None lacks its target."""
    (sketch,), schema = source.subset.sketches, source.subset.schema
    target = str(source.purpose.target)
    rows = source.draw(_draws(source.subset), rng, replicate)
    columns, bins = rows.columns(schema), sketch.profile.pairs_of(target).binning[target]
    labels = bins(columns.pop(target))
    inputs = schema.select([name for name in schema.names if name != target])
    rows = Batch.of_columns(inputs, columns, rows.weights)
    return Labelled(rows.take(labels != bins.missing), labels[labels != bins.missing])


class GroupSources:
    """The classes of a sketch that was made with `by`, each with a source of its own."""

    def __init__(
        self, groups: Sequence[Subset], gaussians: Sequence[int], rng: np.random.Generator
    ) -> None:
        purpose = Purpose("prediction", products=max(PRODUCTS // len(groups), FEWEST_PRODUCTS))
        self.sources = [
            choose_source(group, replace(purpose, gaussians=count), rng)
            for group, count in zip(groups, gaussians, strict=True)
        ]
        self._moments: list[list[Moments]] = []

    def draw(self, replicate: int, rng: np.random.Generator) -> Labelled:
        groups = [source.subset for source in self.sources]
        roots, schema = np.sqrt([group.weight for group in groups]), groups[0].schema
        total = min(_draws(groups[0].population or groups[0]), MOST_SCORES // len(groups))
        counts = np.maximum(total * roots / roots.sum(), FEWEST_DRAWS).astype(int).tolist()
        batches = [s.draw(n, rng, replicate) for s, n in zip(self.sources, counts, strict=True)]
        labels = np.repeat(np.arange(len(batches)), [len(rows) for rows in batches])
        if not schema.numbers:
            return Labelled(join(batches), labels)
        self._moments = self._moments or [
            _moments_to_draw(g.select(schema.numbers), rng) for g in groups
        ]
        means, values = groups[0].means[: len(schema.numbers)], []
        for rows, both in zip(batches, self._moments, strict=True):
            filled, own = np.where(np.isnan(rows.numbers), means, rows.numbers), both[replicate]
            values.append(
                match_moments(filled, rows.weights_or_empty, own.mean, own.covariance, rng)
            )
        return Labelled(join(batches), labels, np.concatenate(values))


def _moments_to_draw(group: Subset, rng: np.random.Generator) -> list[Moments]:
    """For each of two decodings. Noisy ones differ by about their noise, and are
    blurred by as much, or a direction that noise has flattened would seem to tell classes apart."""
    moments, replicates = best_moments(group, rng)
    if not replicates:
        return [moments.filled(group.means[: len(moments.mean)])] * 2
    spread = or_one(np.sqrt(moments.variance))
    gap = (replicates[0].covariance - replicates[1].covariance) / np.outer(spread, spread)
    blur = np.diag(np.linalg.norm(gap, 2) / 2 * spread**2)
    return [
        replace(own, scatter=own.scatter + own.weight * blur) for own in (moments, replicates[0])
    ]
