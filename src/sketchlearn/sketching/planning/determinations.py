"""Find the columns that another determines in a sample."""

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.rules.determinations import Determination, Determinations
from sketchlearn.summaries.rules.exceptions import LEAST_EVIDENCE, allowed_share
from sketchlearn.summaries.rules.value_pairs import as_coded
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.dates import PARTS
from sketchlearn.tables.schema import Schema

GLIMPSE = 256  # pairs of rows, which rule out most candidates cheaply
# Past so many columns, rows that agree in everything are taken for copies, which show nothing.
FEW_COLUMNS = 8
MOST_RULES, MOST_KEYS = 32, 30_000  # and values of their keys in all, which bound the pass's time


def find_determinations(schema: Schema, sample: Batch) -> Determinations | None:
    columns, names = sample.columns(schema), schema.by_kind
    keys = [(name, "") for name in names] + [(n, part) for n in schema.dates for part in PARTS]
    codes = np.array([as_coded(columns, schema, *key).codes for key in keys])
    codes = _shuffled(codes, distinct=len(names) > FEW_COLUMNS)
    sizes = [np.count_nonzero(np.bincount(own + 1)[1:]) for own in codes]
    # A key has more values than its dependent. Ties go one way only, so that no rules form a loop.
    ranks = np.lexsort(np.array([[bool(part) for _, part in keys], sizes])).argsort()
    found = {
        (key, dependent)
        for key in range(len(keys))
        if 1 < sizes[key] <= min(np.count_nonzero(codes[key] >= 0) / 2, limits.LEVELS)
        for dependent in _determined(codes[key], codes, np.flatnonzero(ranks < ranks[key]))
    }
    direct = [
        (key, dependent)
        for key, dependent in found
        if dependent < len(names) and keys[key][0] != names[dependent]
        if not any(
            (key, between) in found and (between, dependent) in found
            for between in range(len(keys))
        )
    ]
    direct.sort(key=lambda rule: (ranks[rule[0]], rule[1]))
    affordable = np.searchsorted(np.cumsum([sizes[key] for key, _ in direct]), MOST_KEYS)
    chosen = reversed(direct[: min(int(affordable), MOST_RULES)])
    each = tuple(Determination(*keys[key], names[dependent]) for key, dependent in chosen)
    return Determinations(schema, each) if each else None


def _shuffled(codes: Array, distinct: bool) -> Array:
    rng = np.random.default_rng(0)
    if not distinct:
        return codes.take(rng.permutation(codes.shape[1]), axis=1)
    hashes = rng.integers(1 << 62, size=len(codes)) @ (codes + 2)
    return codes.take(np.unique(hashes, return_index=True)[1], axis=1)


def _determined(key: Array, codes: Array, candidates: Array) -> list[int]:
    """The candidates in which rows that share the key nearly always agree, and not by chance."""
    order = np.argsort(key.astype(np.int16 if key.max() < 1 << 15 else np.int32), kind="stable")
    same = np.flatnonzero((np.diff(key[order]) == 0) & (key[order[1:]] >= 0))
    same = np.random.default_rng(0).permutation(same)
    for some, slack in ((same[:GLIMPSE], 5), (same, 0)):
        first, second = (codes[np.ix_(candidates, order[rows])] for rows in (some, some + 1))
        (differ, pairs), (by_chance, _) = (
            _differences(first, own) for own in (second, np.roll(second, 1, axis=1))
        )
        # One exception spoils its pairs with both of its neighbours.
        allowed = [2 * allowed_share(share) for share in by_chance / pairs.clip(1)]
        kept = differ <= pairs * allowed + slack
        candidates = candidates[kept & (bool(slack) | (by_chance >= LEAST_EVIDENCE))]
    return candidates.tolist()


def _differences(first: Array, second: Array) -> tuple[Array, Array]:
    """For each column, how many pairs of cells differ, and how many are both present."""
    present = (first >= 0) & (second >= 0)
    return np.count_nonzero(present & (first != second), axis=1), np.count_nonzero(present, axis=1)
