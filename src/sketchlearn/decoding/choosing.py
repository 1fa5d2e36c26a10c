"""The one place that decides which source a subset's rows come from."""

from collections.abc import Callable

import numpy as np

from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.cells import CellSource, has_cells, is_many
from sketchlearn.decoding.density.density import lost_columns
from sketchlearn.decoding.density.source import DensitySource
from sketchlearn.decoding.joined import JoinedSource
from sketchlearn.decoding.products.placed import PlacedSource
from sketchlearn.decoding.products.source import ProductSource
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.decoding.trees.source import TreeSource, has_trees
from sketchlearn.sketching.profile import unpaired
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.summaries.histograms import PILE
from sketchlearn.summaries.thinning import THINNED_LIMIT

NOISY_PAIRS = 0.01  # the `pair_noise` from which the density alone draws better synthetic numbers
# The trees serve a wide table's mixture if it has this share of columns with piles, or so few rows.
PILED_COLUMNS, FEW_ROWS = 0.2, 3_000


def _trees_serve(subset: Subset, purpose: Purpose) -> bool:
    """They know the table's structure best, and its geometry less well than the density.

    A wide table's mixture gains most by closing in on piles and gaps, if it has many. Those are
    blurred in the cells, and lost from the features. A small table's cells are easily overfitted.
    """
    if purpose.use != "mixture":
        return purpose.use in ("separation", "synthesis") and has_trees(subset)
    if len(subset.schema) <= NARROW or not has_trees(subset):
        return False
    columns = map(subset.sketches[0].profile.continuous, subset.schema.names)
    piled = [
        own.missing > PILE * subset.weight or own.known_histogram().has_pile for own in columns
    ]
    return subset.rows < FEW_ROWS or bool(np.mean(piled) >= PILED_COLUMNS)


def _cells_serve(subset: Subset, purpose: Purpose) -> bool:
    """The cells keep every direction, and far more detail than the features."""
    if purpose.use == "mixture":
        return len(subset.schema) > NARROW and has_cells(subset, purpose.standardize)
    is_wide = any(len(sketch.columns) > NARROW for sketch in subset.sketches)
    needed = is_wide or is_many(purpose.clusters, len(subset.schema))
    return purpose.use == "kmeans" and needed and has_cells(subset, purpose.standardize)


def _placed_serve(subset: Subset, purpose: Purpose) -> bool:
    """Rows that are to be shown need every cell placed well, and no real row given back."""
    if purpose.use != "synthesis" or not subset.is_paired:
        return False
    density_would_do = (
        subset.schema.is_numeric and len(subset.schema) > 1 and not purpose.conditional
    )
    return not (density_would_do and subset.pair_noise > NOISY_PAIRS)


def _features_suit(subset: Subset) -> bool:
    """Whether the features know these numbers better than the pair tables do.

    A wide table's features follow only its main directions, and noisy ones are too coarse to be
    shared with unused columns. Subtracting most of a thinned input leaves its noise behind. After
    a drift, the one that has lost fewer columns is the better.
    """
    coarse = any(s.encoder.basis is not None or s.count_noise for s in subset.sketches)
    if coarse and not subset.is_whole:
        return False
    if any(part.thinning_variance > THINNED_LIMIT for s in subset.sketches for part in s.parts):
        return False
    return len(lost_columns(subset)) <= len(subset.crowded)


def _products_serve(subset: Subset, purpose: Purpose) -> bool:
    """The features know only numbers, and may have lost sight of the chosen ones."""
    if not subset.is_paired:
        return False
    if purpose.use == "kmeans":
        return not subset.schema.is_numeric or not _features_suit(subset)
    return purpose.use in ("description", "prediction", "separation")


def _density_serves(subset: Subset, purpose: Purpose) -> bool:
    return subset.schema.is_numeric


def _joined_serve(subset: Subset, purpose: Purpose) -> bool:
    """Clusters of columns that were drawn apart would mean nothing."""
    others = subset.select(subset.schema.dates + subset.schema.categories)
    return purpose.use == "synthesis" or (purpose.use == "prediction" and others.is_paired)


# The first source that serves is used. A new one needs only a line here.
SOURCES: list[tuple[type[RowSource], Callable[[Subset, Purpose], bool]]] = [
    (TreeSource, _trees_serve),
    (CellSource, _cells_serve),
    (PlacedSource, _placed_serve),
    (ProductSource, _products_serve),
    (DensitySource, _density_serves),
    (JoinedSource, _joined_serve),
]


def choose_source(subset: Subset, purpose: Purpose, rng: np.random.Generator) -> RowSource:
    for source, serves in SOURCES:
        if serves(subset, purpose):
            with serial_blas():
                return source(subset, purpose, rng)
    raise unpaired([name for name in subset.schema.names if name not in subset.paired])
