"""The terms of an additive model: for each column, an effect by range or by level."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import numbers
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.tables.batch import Batch

FEWEST_ROWS = 5  # in a range or a level with an effect of its own; fewer would describe a row
MOST_RANGES = 40  # where sketches with different bins are used together
RAREST = 1e-6  # the share that stands for a bin with no rows


@dataclass(frozen=True, eq=False)
class Term:
    """One column's bins, with each one's share of the rows and its effect on each score.

    A number has a bin below its first edge, one from each edge up, and one for missing cells.
    `centres` holds the mean of each range. A category has neither edges nor centres: its bins are
    the levels in the model's inputs, and then one for all the others.
    """

    edges: Array
    centres: Array
    shares: Array
    effects: Array  # bins × scores

    def bins(self, column: Array) -> Array:
        if not len(self.centres):
            return column
        return ColumnBins(self.edges)(column)

    def scores(self, column: Array) -> Array:
        """Within a range the effect follows the gentler of the slopes to its two neighbours, or is
        flat at a peak. So a steady trend has no steps, and a jump stays a jump."""
        bins, centres = self.bins(column), self.centres
        if len(centres) < 2:
            return self.effects[bins]
        rises = np.diff(self.effects[:-1], axis=0) / or_one(np.diff(centres))[:, None]
        left, right = np.r_[rises[:1], rises], np.r_[rises, rises[-1:]]
        slopes = np.where(np.abs(left) < np.abs(right), left, right) * (left * right > 0)
        ranges = np.minimum(bins, len(centres) - 1)
        offsets = np.nan_to_num(column.clip(centres[0], centres[-1]) - centres[ranges])
        return self.effects[bins] + offsets[:, None] * slopes[ranges]

    @property
    def strength(self) -> float:
        """The standard deviation of its effect over the rows."""
        return float(np.sqrt(self.shares @ np.mean(self.effects**2, axis=1)))


Terms = Mapping[str, Term]


def terms_fields(terms: Terms) -> dict[str, Any]:
    return {name: vars(term) for name, term in terms.items()}


def terms_from(fields: Any, inputs: Inputs, scores: int) -> Terms:
    terms = {}
    for name, own in fields.items():
        edges, centres = numbers(own["edges"], None), numbers(own["centres"], None)
        is_category = inputs.schema[name].kind == "category"
        require(len(centres) == (0 if is_category else len(edges) + 1))
        bins = 1 + len(inputs.levels[name] if is_category else centres)
        effects = numbers(own["effects"], bins, scores)
        terms[name] = Term(edges, centres, numbers(own["shares"], bins), effects)
    return terms


def summed_effects(terms: Terms, inputs: Inputs, vectors: Array) -> Array | float:
    """Rows × scores."""
    columns = _columns_of_vectors(inputs, vectors)
    return sum((term.scores(columns[name]) for name, term in terms.items()), 0.0)


def surprise(terms: Terms, inputs: Inputs, vectors: Array) -> Array:
    """Minus the log of the product of the shares of each row's bins."""
    columns, total = _columns_of_vectors(inputs, vectors), np.zeros(len(vectors))
    for name, term in terms.items():
        total -= np.log(term.shares.clip(RAREST))[term.bins(columns[name])]
    return total


def _columns_of_vectors(inputs: Inputs, vectors: Array) -> dict[str, Array]:
    """A number's values, with NaN where it is missing, or a category's bins."""
    columns = {}
    for name, span in inputs.spans().items():
        own = vectors[:, span]
        if name in inputs.levels and not inputs.coded:
            own = np.c_[own, ~own.any(axis=1)].argmax(axis=1)[:, None]
        columns[name] = own[:, 0].astype(np.intp if name in inputs.levels else float)
    flags = vectors.T[inputs.width - len(inputs.flagged) :]
    for name, is_missing in zip(inputs.flagged, flags, strict=True):
        columns[name] = np.where(is_missing > 0, np.nan, columns[name])
    return columns


def columns_of(inputs: Inputs, rows: Batch) -> dict[str, Array]:
    """The same from a batch, without the memory that its vectors would take."""
    columns = rows.columns(inputs.schema)
    return columns | {name: inputs.places(name, columns[name]) for name in inputs.levels}


def additive_inputs(subset: Subset) -> Inputs:
    """Each level that has a bin in the pair tables, and a flag for each number with gaps."""
    schema, levels, row = subset.schema, {}, subset.weight / subset.rows
    for name in schema.categories:
        counts = Counter[str | None]()
        for sketch in subset.sketches:
            column, own = sketch.profile[name], sketch.profile.pairs_of(name).binning[name].levels
            weights = column.counts()
            counts.update({level: weights.get(level, 0) for level in own})
            counts.update({None: column.missing})
        levels[name] = [k for k, weight in counts.most_common() if weight >= FEWEST_ROWS * row]
    flagged = [name for name in subset.paired if name not in levels and subset.missing(name)]
    return Inputs(schema, subset.means, levels, tuple(flagged))


def blank_terms(subset: Subset, inputs: Inputs, rows: Batch) -> Terms:
    """The bins of each paired column, with their shares among these rows and no effects yet."""
    columns, terms, weights = columns_of(inputs, rows), {}, rows.weights_or_empty
    weights, none = weights / weights.sum(), np.empty(0)
    for name in subset.paired:
        own = columns[name]
        if name in inputs.levels:
            shares = np.bincount(own, weights, len(inputs.levels[name]) + 1)
            terms[name] = Term(none, none, shares, none)
            continue
        edges = np.unique(np.concatenate([_round_edges(s, name) for s in subset.sketches]))
        least = max(FEWEST_ROWS / subset.rows, (len(edges) > MOST_RANGES) / MOST_RANGES)
        present = ~np.isnan(own)
        values, masses = own[present], weights[present]
        fine = np.bincount(ColumnBins(edges)(values), masses, len(edges) + 1)
        edges = edges[_kept_edges(fine, least)]
        bins = ColumnBins(edges)(values)
        shares = np.bincount(bins, masses, len(edges) + 1)
        centres = np.bincount(bins, masses * values, len(shares)) / or_one(shares)
        terms[name] = Term(edges, centres, np.r_[shares, weights[~present].sum()], none)
    return terms


def _kept_edges(shares: Array, least: float) -> list[int]:
    """Those that leave at least this share of the rows in every range."""
    kept, start, ends, least = [], 0.0, np.cumsum(shares), least * (1 - 1e-6)
    for place, end in enumerate(ends[:-1]):
        if min(end - start, ends[-1] - end) >= least:
            kept.append(place)
            start = end
    return kept


def _round_edges(sketch: Sketch, name: str) -> Array:
    """Round numbers between a column's bins. Its own edges are long, and are values of rows."""
    column = sketch.profile.continuous(name)
    bins = [own for own in sketch.profile.bin_histograms(name) if len(own.counts)]
    above = np.array([own.lows[0] for own in bins[1:]])
    below = np.array([own.highs[-1] for own in bins[:-1]])
    if not column.whole:
        below = (below + np.array([own.lows[-1] for own in bins[:-1]])) / 2
        above = np.maximum((below + above) / 2, np.nextafter(below, np.inf))
    step = 10 ** np.floor(np.log10(np.maximum(above - below, 1e-300)))
    return np.clip(np.floor(above / step) * step, np.nextafter(below, np.inf), above)
