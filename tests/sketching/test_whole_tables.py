"""Categories, dates and missing cells, against pandas and scikit-learn."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, stored
from sklearn import decomposition, linear_model
from sklearn.impute import SimpleImputer

import sketchlearn as sl
from sketchlearn.base import limits

TABLE = mixed_table(6000)
NUMBERS = TABLE.select_dtypes("number")


@pytest.fixture(scope="module")
def whole():
    return sl.sketch(TABLE, size=64)


def assert_profile(sketch, table):
    numbers = table.select_dtypes("number")
    assert sketch.n_rows == len(table)
    assert [(c["name"], c["missing"]) for c in sketch.schema] == list(table.isna().sum().items())
    assert sketch.mean == pytest.approx(numbers.mean(), nan_ok=True)
    assert sketch.variance == pytest.approx(numbers.var(ddof=0), nan_ok=True)
    assert sketch.counts("plan") == table.plan.value_counts().to_dict()
    assert sketch.counts("visits") == table.visits.value_counts().to_dict()
    assert sketch.counts("plan", "region") == pd.crosstab(table.plan, table.region).T.to_dict()


def test_the_profile_is_that_of_pandas(whole):
    assert_profile(whole, TABLE)
    kinds = [column["kind"] for column in whole.schema]
    assert kinds == ["number", "category", "number", "date", "number", "category"]
    assert whole.schema[3]["max"] == TABLE.joined.max().isoformat()
    assert (whole.schema[0]["min"], whole.schema[0]["max"]) == (TABLE.age.min(), TABLE.age.max())


@pytest.mark.parametrize("name", ["age", "spend", "visits", "joined"])
def test_quantiles_are_close_in_rank(whole, name):
    shares, values = np.linspace(0, 1, 201), np.sort(TABLE[name].dropna().to_numpy())
    found = whole.quantile(name, shares)
    below, upto = (np.searchsorted(values, found, side) / len(values) for side in ("left", "right"))
    assert np.maximum(below - shares, shares - upto).max() < 0.003


def test_quantiles_of_few_values_are_those_of_numpy():
    values, shares = [1.5, 2, 2, 7, 11, 40], np.linspace(0, 1, 17)
    found = sl.sketch(np.array(values), size=8).quantile(0, shares)
    np.testing.assert_allclose(found, np.quantile(values, shares))


def test_shards_groups_and_a_level_that_comes_late():
    table = TABLE.assign(plan=TABLE.plan.mask(TABLE.index > 5000, "late"), half=TABLE.index % 2)
    first = sl.sketch(table[:300], size=64, by="half")
    total = first + sl.sketch(table[300:], like=first, by="half")
    total.save("s")
    table.pop("half")
    assert_profile(sl.load("s"), table)
    assert_profile(sl.load("s").group(1), table[1::2])
    assert_profile(sl.load("s") - first, table[300:])


def test_weights_equal_repetition(whole, rng):
    weights = rng.integers(0, 4, len(TABLE))
    weighted = sl.sketch(TABLE, sample_weight=weights, like=whole)
    repeated = sl.sketch(TABLE.loc[TABLE.index.repeat(weights)], like=whole)
    assert weighted.counts("plan", "age") == repeated.counts("plan", "age")
    assert weighted.quantile("spend", [0.5, 0.9]) == pytest.approx(
        repeated.quantile("spend", [0.5, 0.9])
    )
    np.testing.assert_allclose(weighted.covariance, repeated.covariance)


def test_after_a_subtraction_the_range_is_that_of_the_rows_left(whole):
    gone = (TABLE.age > 50) | (TABLE.joined < "2024-06-01") | (TABLE.visits > 5)
    parts = [sl.sketch(TABLE[rows], like=whole) for rows in (gone, ~gone)]
    age, _, _, joined, visits, _ = (sum(parts) - parts[0]).schema
    assert (joined["min"], visits["max"]) == ("2024-06-01T00:00:00", 5) and 49.9 < age["max"] < 50.3


def test_pca_and_regression_fill_with_the_mean_even_when_later_shards_move_it():
    table = NUMBERS.sort_values("age", key=lambda age: age.fillna(45))
    first = sl.sketch(table[:500], size=16)
    sketch = first + sl.sketch(table[500:], like=first)
    filled = SimpleImputer().fit_transform(table)
    ours, peer = sl.PCA(2).fit_sketch(sketch), decomposition.PCA(2).fit(filled)
    np.testing.assert_allclose(ours.transform(table), peer.transform(filled), atol=1e-7)
    ours = sl.Regressor().fit_sketch(sketch, target="visits")
    peer = linear_model.LinearRegression().fit(filled[:, :2], filled[:, 2])
    np.testing.assert_allclose(ours.predict(table), peer.predict(filled[:, :2]))


def test_an_empty_shard_and_an_all_missing_column_are_fine(whole):
    assert_profile(whole + sl.sketch(TABLE[:0], like=whole), TABLE)
    shard = TABLE[:40].assign(age=None, region=None)
    assert_profile(
        whole + sl.sketch(shard, like=whole),
        pd.concat([TABLE, TABLE[:40].assign(age=np.nan, region=None)]),
    )
    sl.sketch(TABLE[:0], like=whole).save("s")
    assert sl.load("s").schema[1] == {
        "name": "plan",
        "kind": "category",
        "missing": 0,
        "counts": {},
    }


def test_a_column_that_appears_or_vanishes_is_named(whole):
    with pytest.warns(sl.InputWarning) as caught:
        shard = sl.sketch(TABLE[:40].drop(columns="spend").assign(extra=1.0), like=whole)
    said = " ".join(str(warning.message) for warning in caught)
    assert "lacks spend" in said and "(not in the first sketch): extra" in said
    assert shard.schema[2]["missing"] == 40


def test_what_was_skipped_is_warned_of_and_kept():
    Path("data").mkdir()
    TABLE[:100].to_csv("data/a.csv", index=False), TABLE[100:300].to_csv("data/b.txt", index=False)
    with pytest.warns(sl.InputWarning, match="skipped.*b.txt"):
        sl.sketch("data", size=8).save("s")
    assert "b.txt" in sl.load("s").notes[0]


def test_a_category_that_turns_into_free_text_is_forgotten(whole, monkeypatch):
    monkeypatch.setattr(limits, "LEVELS", 100)
    shard = TABLE.assign(region=[f"secret {n}" for n in range(len(TABLE))])
    (whole + sl.sketch(shard, like=whole)).save("s")
    assert sl.load("s").left_out == {"region": "free text"}
    assert b"secret" not in stored(Path("s").read_bytes())[1]["levels.names"].tobytes()


def test_a_table_without_numbers():
    sketch = sl.sketch(TABLE[["plan", "region"]])
    assert sketch.columns == [] and sketch.counts("region") == TABLE.region.value_counts().to_dict()
    with pytest.raises(sl.InputError, match="no number to fit"):
        sl.KMeans(2).fit_sketch(sketch)


def test_rows_without_a_group_have_one_of_their_own():
    sketch = sl.sketch(TABLE, by="region", size=16)
    assert sketch.group(None).n_rows == TABLE.region.isna().sum() and sketch.n_rows == len(TABLE)
    assert sl.Classifier(1).fit_sketch(sketch).classes_.tolist() == ["east", "north", "west"]


def test_a_file_sorted_by_date_gets_the_bins_of_a_shuffled_one(rng, monkeypatch):
    monkeypatch.setattr("sketchlearn.execution.scan.PILOT_ROWS", 20_000)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200_000) ** 1.5 // 1, "s")
    pd.DataFrame({"at": times, "x": rng.normal(size=len(times))}).to_parquet("t.parquet")
    monkeypatch.setattr("sketchlearn.tables.formats.parquet.batch_rows", lambda width: 10_000)
    assert sl.sketch("t.parquet", size=16).profile.pairs.margin("at").max() < 0.06 * len(times)


def test_a_sentinel_does_not_coarsen_the_figures_that_are_shown(rng):
    rates = np.r_[rng.uniform(0.1, 0.2, 900), [-999.0] * 100]
    assert sl.sketch({"rate": rates}, size=64).profile["rate"].text(0.1234).startswith("0.123")


@pytest.mark.parametrize("distinct", [9_995, 30_000, 150_000])
def test_a_flooded_category_comes_back_when_the_flood_is_subtracted(distinct):
    def day(seed):
        rng = np.random.default_rng(seed)
        shops = rng.integers(20 + seed, size=500)
        return pd.DataFrame({"shop": [f"s{k}" for k in shops], "sold": rng.normal(shops)})

    first = sl.sketch(day(0), size=8)
    junk = pd.DataFrame({"shop": [f"x{k}" for k in range(distinct)], "sold": 1.0})
    with warnings.catch_warnings(action="ignore"):
        bad = sl.sketch(pd.concat([day(1), junk]), like=first)
    (first + bad + sl.sketch(day(2), like=first)).save("total")
    assert "shop" in sl.load("total").left_out
    mended, rows = sl.load("total") - bad, pd.concat([day(0), day(2)])
    assert mended.counts("shop") == dict(rows["shop"].value_counts())
    assert "shop" not in mended.left_out
    assert set(sl.sample(mended, 500, as_frame=True)["shop"]) <= set(rows["shop"])
    means = sl.query(mended, by="shop", mean="sold").to_frame().query("statistic == 'mean'")
    assert (
        np.abs(means["value"] - rows.groupby("shop")["sold"].mean()[means["shop"]].values).max() < 2
    )
