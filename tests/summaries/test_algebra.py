"""One property for every summary: it is a sum over the rows, however they are split or stored."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketchlearn.sketching.planning.anchors import CellChoice
from sketchlearn.sketching.planning.calibration import calibrate
from sketchlearn.tables.batch import Batch, Coded, join
from sketchlearn.tables.schema import Column, Schema

WORDS = (Column(name, "category", "text") for name in "ef")
SCHEMA = Schema((*map(Column, "abcs"), Column("d", "date", "date"), *WORDS))
RANGES = ("low", "high")  # which a subtraction can only bound


def rows(seed, count, weighted):
    rng = np.random.default_rng(seed)
    values = np.c_[
        1e6 + rng.standard_t(1, count),
        rng.poisson(2, count),
        rng.exponential(size=count) * (rng.random(count) < 0.4),
        86_400.0 * rng.integers(18_000, 18_030, count),
    ]
    values[rng.random(values.shape) < rng.choice([0, 0.3, 1], 4, p=[0.4, 0.5, 0.1])] = np.nan
    words = Coded.of(rng.choice(np.array([None, *"uvw", f"new {seed}"]), count))
    weights = rng.lognormal(size=count) if weighted else None
    # Rules that hold in the plan's rows, and that later ones break.
    slips = rng.random(count) < 0.2 * (seed != 1)
    total = values[:, 1] + values[:, 2] + slips
    kinds = Coded(((words.codes + slips) % 2).astype(np.int32), ["even", "odd"])
    return Batch(np.c_[values[:, :3], total], values[:, 3:], (words, kinds), weights)


SUMMARISERS = calibrate(
    SCHEMA, rows(1, 400, False), 16, np.random.default_rng(0), cells=CellChoice(24)
).summarisers()


def assert_equal(found, wanted, whole, skip=()):
    """Up to the rounding of sums as large as those of the `whole`."""
    found, wanted, whole = found.arrays(), wanted.arrays(), whole.arrays()
    for name in wanted.keys() - set(skip):
        size = np.abs(whole[name][np.isfinite(whole[name])].astype(complex)).max(initial=1)
        slack = 1e-3 if name in ("sums", "pattern") else 1e-5 + 1e-10 * size
        np.testing.assert_allclose(found[name], wanted[name], 1e-7, slack, err_msg=name)


def test_every_kind_of_summary_is_covered():
    assert set(SUMMARISERS) == {
        "rows",
        "geometry",
        "dates",
        "histograms",
        "levels",
        "pairs",
        "subtotals",
        "breaks",
        "formula_breaks",
        "value_pairs",
        "trees",
        "cells",
        "standard_cells",
    }


@pytest.mark.parametrize("kind", SUMMARISERS)
@given(
    seed=st.integers(0, 10**6), sizes=st.tuples(*[st.integers(1, 30)] * 3), weighted=st.booleans()
)
def test_summaries_add_subtract_and_survive_a_file(kind, seed, sizes, weighted):
    maker = SUMMARISERS[kind]
    batches = [rows(seed + turn, size, weighted) for turn, size in enumerate(sizes)]
    a, b, c = map(maker.summarise, batches)
    whole = maker.summarise(join(batches))
    assert_equal((a + b) + c, whole, whole)
    assert_equal(c + (b + a), whole, whole)
    assert_equal(whole - b, a + c, whole, skip=RANGES)
    assert_equal(maker.restore(whole.arrays()), whole, whole)
