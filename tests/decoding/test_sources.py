"""The one test that every row source must pass, and the choice among them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import without_trees

import sketchlearn as sl
from sketchlearn.decoding.choosing import SOURCES, choose_source
from sketchlearn.decoding.source import REPLICATES, Purpose
from sketchlearn.decoding.subset import Subset

ROWS, DRAWN = 6000, 20_000


def table(numbers=3, mixed=False):
    """Three groups that every column follows, with some cells missing if it is `mixed`."""
    rng = np.random.default_rng(0)
    group = rng.choice(3, ROWS, p=[0.6, 0.3, 0.1])
    frame = pd.DataFrame(
        rng.normal(size=(3, numbers))[group] * 2 + rng.normal(size=(ROWS, numbers))
    ).add_prefix("n")
    if mixed:
        frame["n0"] = frame.n0.mask(rng.random(ROWS) < 0.1)
        frame["kind"] = np.where(rng.random(ROWS) < 0.8, np.array(list("abc"))[group], None)
        frame["size"] = np.where((group > 0) ^ (rng.random(ROWS) < 0.1), "big", "small")
    return frame


# For each source: a table, the options of its sketch, and a purpose that it is chosen for.
CASES = {
    "cells": (table(), {"cells": 512}, Purpose("kmeans", clusters=80)),
    "trees": (table(mixed=True), {}, Purpose("synthesis")),
    "placed": (table(mixed=True), {}, Purpose("synthesis", lone_rows=5)),
    "products": (table(mixed=True), {}, Purpose("description")),
    "density": (table(), {}, Purpose("kmeans", clusters=3)),
    "joined": (table(200, mixed=True), {}, Purpose("synthesis", gaussians=6)),
}


@pytest.fixture(scope="module", params=[source.name for source, _ in SOURCES])
def case(request):
    frame, options, purpose = CASES[request.param]
    sketch = sl.sketch(frame, size=512, **options)
    sketch = without_trees(sketch) if request.param == "placed" else sketch
    subset = Subset.of(sketch, numbers_only=False)
    source = choose_source(subset, purpose, np.random.default_rng(0))
    assert source.name == request.param
    return frame, source


def as_frame(rows, schema):
    columns = dict(zip(schema.numbers, rows.numbers.T, strict=True))
    for name, coded in zip(schema.categories, rows.categories, strict=True):
        columns[name] = np.array([*coded.levels, None], object)[coded.codes]
    return pd.DataFrame(columns)


def check_counts(real, rows, source):
    """Shares of missing cells, of ranges and of levels, alone and two at a time."""
    drawn = as_frame(rows, source.subset.schema)
    weights = pd.Series(np.ones(len(rows)) if rows.weights is None else rows.weights)
    numbers, others = list(real.select_dtypes("number"))[:3], source.subset.schema.categories

    def binned(frame):
        ranges = {n: np.digitize(frame[n], real[n].quantile([0.1, 0.5, 0.9])) for n in numbers}
        ranges = {n: own + frame[n].isna() for n, own in ranges.items()}
        return pd.DataFrame(ranges | {n: frame[n].fillna("missing") for n in others})

    apart = source.name == "joined"  # it promises no ties between numbers and other columns
    pairs = [
        pair
        for pair in itertools.combinations([*numbers, *others], 2)
        if not apart or (pair[0] in numbers) == (pair[1] in numbers)
    ]
    ours, theirs = binned(drawn), binned(real)
    for names in [*([name] for name in theirs), *map(list, pairs)]:
        found = weights.groupby([ours[name] for name in names]).sum() / weights.sum()
        wanted = theirs.groupby(names).size() / len(real)
        assert found.sub(wanted, fill_value=0).abs().sum() / 2 < 0.03 * len(names), names
    for name in numbers:
        present = drawn[name].notna()
        mean = np.average(drawn[name][present], weights=weights[present])
        assert mean == pytest.approx(real[name].mean(), abs=0.05 * real[name].std())


@pytest.mark.parametrize("replicate", REPLICATES)
def test_weighted_rows_have_the_counts_of_the_table(case, replicate):
    frame, source = case
    rows = source.draw(DRAWN, np.random.default_rng(1), replicate)
    assert rows.weights.sum() == pytest.approx(ROWS) and (rows.weights >= 0).all()
    assert DRAWN / 2 < len(rows) < 2 * DRAWN
    check_counts(frame, rows, source)


def test_a_sample_has_the_counts_of_the_table(case):
    frame, source = case
    rows = source.sample(DRAWN, np.random.default_rng(1))
    assert len(rows) == DRAWN and rows.weights is None
    check_counts(frame, rows, source)


def test_a_seed_repeats_the_rows(case):
    first, second = (case[1].draw(500, np.random.default_rng(2), 0) for _ in range(2))
    np.testing.assert_array_equal(first.numbers, second.numbers)


@pytest.mark.parametrize(
    ("frame", "columns", "source"),
    [
        (table(), ["n0", "n1"], "density"),
        (table(40), ["n0", "n1"], "products"),
        (table(mixed=True), None, "density"),
        (table(mixed=True), ["n1", "kind"], "products"),
    ],
)
def test_a_model_records_its_source(frame, columns, source):
    model = sl.KMeans(3, columns=columns).fit_sketch(sl.sketch(frame, size=256))
    assert model.evidence_["source"] == source
