"""Tree tables, against a walk down each tree in plain Python."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, without_trees
from sklearn.metrics import mutual_info_score

import sketchlearn as sl
from sketchlearn.sketching.planning.splitting import LEAST, grow
from sketchlearn.summaries.trees.tree import LEAF
from sketchlearn.summaries.trees.variables import Binner
from sketchlearn.tables.table import Choice, Table

TABLE = mixed_table(3000)


def walked(tree, seen):
    """The number of the leaf that one row ends in, by reading the nodes in their order."""
    splits, sides = iter(tree.splits.tolist()), iter(tree.sides.tolist())
    leaves = []

    def visit(reached):
        if (split := next(splits)) == LEAF:
            leaves.append(reached)
            return
        right = [next(sides) for _ in range(tree.sizes[split])][seen[split]]
        visit(reached and not right)
        visit(reached and right)

    visit(True)
    return leaves.index(True)


def test_a_row_adds_its_weight_to_its_leaf_and_bin(rng):
    first, weights = sl.sketch(TABLE, size=16), rng.integers(1, 5, 60).astype(float)
    later = mixed_table(60, seed=1).assign(plan=["tin", "gold"] * 30, age=lambda t: 3 * t.age)
    tables = sl.sketch(later, like=first, sample_weight=weights).profile.trees
    plan = first.plan
    (batch,) = Table(later, Choice(schema=plan.schema)).batches()
    bins = Binner(plan.forest.variables, plan.schema, plan.grid)(batch)
    for k, tree in enumerate(plan.forest.trees):
        wanted = Counter()
        for seen, own, weight in zip(tree.seen(bins).T, bins[k], weights, strict=True):
            wanted[walked(tree, seen), tree.runs[own]] += weight
        leaves, runs, counts = tables.table(k)
        assert dict(zip(zip(leaves, runs, strict=True), counts, strict=True)) == wanted


def test_the_first_split_is_the_best_of_all_cuts(rng):
    seen = rng.integers(20, size=(3, 2 * LEAST + 25)).astype(np.uint16)
    target = ((seen[1] + rng.integers(6, size=seen.shape[1])) // 9).astype(np.uint16)
    splits, sides = grow(seen, np.array([20, 20, 20, 4]), np.array([1, 1, 1, 0], bool), target, 99)
    cuts = [own > cut for own in seen for cut in range(20)]
    best = max(mutual_info_score(c, target) for c in cuts if LEAST <= c.sum() <= len(c) - LEAST)
    assert mutual_info_score(sides[:20][seen[splits[0]]], target) == pytest.approx(best)


def test_a_long_input_is_thinned_without_bias_and_subtracts_without_a_trace(rng):
    first = sl.sketch(TABLE[["plan", "visits"]], size=16)
    long = TABLE[["plan", "visits"]].sample(800_000, replace=True, random_state=0)
    shard = sl.sketch(long.sort_values("plan"), like=first)
    _, runs, weights = shard.profile.trees.table(0)
    assert np.bincount(runs, weights) == pytest.approx(long.plan.value_counts(), rel=0.002)
    assert 100_000 < len(long) ** 2 / shard.profile.trees.square_weight < 400_000
    rest = ((first + shard) - shard).profile.trees
    np.testing.assert_array_equal(rest.entries, first.profile.trees.entries)


def test_what_thinning_has_swamped_is_drawn_from_the_pair_tables():
    long = TABLE[["plan", "visits"]].sample(500_000, replace=True, random_state=0)
    whole = sl.sketch(long, size=16)
    rest = whole.subtract(sl.sketch(long[:999:-1], like=whole), partial=True)
    made = sl.sample(rest, 20_000, as_frame=True)
    means = [own.groupby("plan").visits.mean().tolist() for own in (made, long[:1000])]
    assert means[0] == pytest.approx(means[1], rel=0.06)


def test_the_pilot_is_not_only_the_top_of_a_sorted_file(rng, monkeypatch):
    monkeypatch.setattr("sketchlearn.execution.scan.PILOT_ROWS", 1)
    shop = np.sort(rng.integers(600, size=400_000))
    pd.DataFrame({"shop": [f"shop number {k}" for k in shop], "open": shop % 2 == 0}).to_csv(
        "t.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    assert len(sl.sketch("t.csv.gz", size=16).plan.forest.variables[-1].bins.levels) == 600


@pytest.mark.parametrize("column", ["plan", "visits", "joined"])
def test_a_stream_whose_first_rows_mislead_is_no_worse_than_without_trees(column):
    table = TABLE.sort_values(column)
    sketch = sl.sketch(table, like=sl.sketch(table[:800], size=16))

    def error(own):
        made = sl.sample(own, 20_000, as_frame=True)
        means = [t.groupby("plan")[["age", "visits", "spend"]].mean() for t in (made, table)]
        return (means[0] / means[1] - 1).abs().to_numpy().mean()

    with warnings.catch_warnings(action="ignore"):
        assert error(sketch) < error(without_trees(sketch)) + 0.02
