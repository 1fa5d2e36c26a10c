"""The features and cells of another plan, from rows that are drawn for their geometry."""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.conversion.carried import arranged
from sketchlearn.conversion.columns import ColumnMap
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import fit_kmeans
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Geometry, GeometrySummariser, Part
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import total
from sketchlearn.synthesis.sources import TRIAL_CLUSTERS, purpose_for
from sketchlearn.tables.batch import Batch

BULK = 0.9  # of an old shell's rows, which its new shell must reach out to


def source_of_numbers(sketch: Sketch, share: float, rng: np.random.Generator) -> RowSource:
    """The source that k-means would use, which keeps the rare far groups that the trees lose."""
    subset = Subset.of(sketch, sketch.columns)
    purpose = replace(purpose_for(subset, share), use="kmeans", lone_rows=0)
    return choose_source(subset, purpose, rng)


def is_faithful(source: RowSource, rng: np.random.Generator) -> bool:
    """Rows are as good as the clusters that can be found in them."""
    return fit_kmeans(source, min(TRIAL_CLUSTERS, source.subset.rows), rng).verdict.good


def geometry(sketch: PlainSketch, rows: Batch, encoder: Encoder, columns: ColumnMap) -> Geometry:
    """From weighted rows of the old numbers. Each old shell moves whole to the one that suits it.

    Splitting a shell would take estimates of its parts' moments, and whole ones stay exact.
    """
    summariser, places, made = GeometrySummariser(encoder), columns.places("numbers"), []
    shells = sketch.encoder.shells_of(rows.numbers) if sketch.parts else np.empty(0)
    by_shell: dict[int, Moments | None] = {part.shell: part.moments for part in sketch.parts}
    for old_shell, old_moments in (by_shell or {0: None}).items():
        moments, own = arranged(old_moments, places, sketch.count), shells == old_shell
        numbers, weights = np.where(moments.present > 0, moments.mean, np.nan)[None], np.ones(1)
        if own.any():
            numbers = np.c_[rows.numbers[own], np.full(own.sum(), np.nan)][:, places]
            weights = rows.weights_or_empty[own]
        weights = weights * moments.weight / weights.sum()
        shell = _reaching(encoder.shells_of(numbers), weights)
        latent = encoder.latent(np.where(np.isnan(numbers), encoder.centre, numbers))
        sums = summariser.sums(shell, latent, weights, moments)
        made.append(summariser.of_parts([Part(shell, moments, sums)]))
    return total(made)


def _reaching(shells: Array, weights: Array) -> int:
    return int(np.searchsorted(np.cumsum(np.bincount(shells, weights)), BULK * weights.sum()))
