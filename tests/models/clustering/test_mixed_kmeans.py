"""K-means with missing cells, categories, dates and a choice of columns."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cost_ratio, farthest, frame, mixed_table
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import sketchlearn as sl

TABLE = mixed_table(6000)


@pytest.fixture(scope="module")
def sketch():
    return sl.sketch(TABLE, size=512)


def vectors(table):
    """Standardised numbers and dates, filled with their means, and one-hot categories."""
    continuous = table.select_dtypes(["number", "datetime"])
    continuous = continuous.apply(lambda c: c if c.dtype.kind != "M" else (c - c.min()).dt.days)
    filled = continuous.fillna(continuous.mean())
    one_hot = [pd.get_dummies(table[n], dummy_na=True) for n in table if n not in continuous]
    return np.hstack(
        [(filled - filled.mean()) / filled.std(ddof=0), *(h * 0.5**0.5 for h in one_hot)]
    )


def label_ratio(points, labels):
    cost = sum(points[labels == k].var(axis=0).sum() * (labels == k).sum() for k in set(labels))
    return cost / KMeans(len(set(labels)), n_init=10, random_state=0).fit(points).inertia_


@pytest.mark.parametrize(
    "columns", [None, ["spend", "age"], ["plan", "region"], list(TABLE)], ids=str
)
def test_any_choice_of_columns_costs_about_what_lloyd_does(sketch, columns):
    model = sl.KMeans(5, standardize=True, columns=columns).fit_sketch(sketch)
    points = vectors(TABLE[columns or sketch.columns])
    assert label_ratio(points, model.predict(TABLE)) < 1.04 and model.verdict_ == "good"


def test_fit_takes_a_frame_with_categories():
    model = sl.KMeans(3, standardize=True, columns=["plan", "spend", "joined"], size=64).fit(TABLE)
    for k in range(3):
        own = TABLE[model.labels_ == k]
        assert model.level_shares_["plan"]["gold"][k] == pytest.approx(
            (own.plan == "gold").mean(), abs=0.05
        )
        assert abs(pd.Timestamp(model.date_centers_["joined"][k]) - own.joined.mean()).days < 25


def test_a_missing_cell_stands_at_the_mean_of_all_the_shards():
    rows, labels, _ = blobs(6000)
    gappy = np.where(np.random.default_rng(0).random(rows.shape) < [0.3, 0, 0], np.nan, rows)
    order = np.argsort(labels != labels[rows[:, 0].argmax()], kind="stable")
    first = sl.sketch(gappy[order[:2200]], size=1024)
    model = sl.KMeans(7).fit_sketch(first + sl.sketch(gappy[order[2200:]], like=first))
    filled = np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy)
    assert cost_ratio(filled, model.cluster_centers_) < 1.05
    assert (model.predict(gappy) == model.predict(filled)).all()


@pytest.mark.parametrize("width", [2, 5, 40])
def test_a_few_rows_give_exact_centres(rng, width):
    rows = np.c_[[[0, 0], [0, 1], [9, 9], [9, 8]], rng.random((4, width - 2))]
    centres = sl.KMeans(2).fit_sketch(sl.sketch(rows)).cluster_centers_
    assert farthest(centres, [rows[:2].mean(axis=0), rows[2:].mean(axis=0)]) < 1e-9
    assert farthest(sl.KMeans(4).fit(rows).cluster_centers_, rows) < 1e-9


def test_a_date_that_has_outrun_its_bins_is_poor():
    table = TABLE.dropna(subset="joined").sort_values("joined")
    first = sl.sketch(table[:100], size=16)
    with pytest.warns(ConvergenceWarning, match="drifted.* in joined"):
        sl.KMeans(3, columns=["joined", "plan"]).fit_sketch(
            first + sl.sketch(table[100:], like=first)
        )


def test_the_command_shows_distinctive_levels_and_predicts_from_its_file(cli, sketch):
    sketch.save("s"), TABLE.to_csv("t.csv", index=False)
    assert "plan = gold" in cli("fit kmeans s -k 3 --standardize --exclude age")
    cli("fit kmeans s -k 4 --standardize --columns age,plan,joined -o m")
    model = json.loads(Path("m").read_text())
    assert model["columns"] == ["age"] and np.shape(model["centers"]) == (4, 1)
    cli("predict m t.csv -o p.csv")
    labels = pd.read_csv("p.csv").prediction.to_numpy()
    assert label_ratio(vectors(TABLE[["age", "plan", "joined"]]), labels) < 1.04
    assert "only numbers" in cli.refuses("fit pca s --columns age,plan")


@pytest.mark.parametrize("fit", ["gmm -k 2", "pca", "classifier -k 1", "regression --target c"])
def test_every_fit_takes_a_choice_of_columns(cli, fit):
    rows, labels, _ = blobs(500, 4, 2)
    sl.sketch(frame(rows), by=labels, size=64).save("s")
    assert cli.json(f"fit {fit} s --columns d,a")["columns"] == ["d", "a"]
    assert "b" not in cli.json(f"fit {fit} s --exclude b")["columns"]


def test_an_identifier_is_left_out_of_the_commands_sketch_and_of_any_model(cli):
    table = frame(blobs(900, 2, 3)[0]).assign(customer_id=np.arange(900) + 10_000)
    table.to_csv("t.csv", index=False)
    assert cli.json("sketch t.csv --size 64 -o s")["left_out"] == {"customer_id": "identifier"}
    with pytest.warns(sl.InputWarning, match="customer_id looks like an identifier"):
        sl.sketch(table, size=64).save("kept")
    for path in ("s", "kept"):
        assert cli.json(f"fit kmeans {path} -k 3")["columns"] == ["a", "b"]
        assert "(identifier): customer_id" in cli.err
    with pytest.warns(sl.InputWarning, match=r"\(identifier\): customer_id"):
        assert list(sl.PCA().fit(table).feature_names_in_) == ["a", "b"]
