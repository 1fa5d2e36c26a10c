"""Synthetic rows, against the table that they stand for."""

import pickle
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, mixed_table, without_trees
from scipy.stats import ks_2samp
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

import sketchlearn as sl
from sketchlearn.decoding.products.loops import draw_posteriors
from sketchlearn.decoding.products.mixture import PairShares
from sketchlearn.decoding.products.smoothing import smoothed_pairs
from sketchlearn.synthesis import sources

RNG = np.random.default_rng(1)
TABLE = mixed_table(4000).assign(
    term=RNG.choice([36, 60], 4000),
    limit=lambda t: 25 * (t.spend.fillna(0) // 25 + RNG.integers(1, 900, 4000)).astype(int),
    paid=lambda t: (t.spend * RNG.random(4000) ** 0.05).round(2),
    left=lambda t: t.joined + pd.to_timedelta(RNG.poisson(2, 4000), "D"),
    member=RNG.random(4000) < 0.3,
)


@pytest.fixture(autouse=True, scope="module")
def _fewer_products():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "PRODUCTS", 512)
        yield


@pytest.fixture(scope="module")
def sketch():
    return sl.sketch(TABLE, size=256)


@pytest.fixture(scope="module")
def plain(sketch):
    return without_trees(sketch)


@pytest.fixture(scope="module")
def made(sketch):
    return sl.sample(sketch, 30_000, as_frame=True)


def test_no_value_falls_in_a_wide_gap(rng):
    rows = rng.normal(50, 10, (5000, 2))
    rows[:57, 0], rows[::3, 1] = 99_999, rows[::3, 1] + 10_000
    coded, split = sl.sample(sl.sketch(rows, size=256), 20_000).T
    assert not ((coded > 150) & (coded < 99_999)).any()
    assert not ((split > 150) & (split < 9_900)).any()
    assert (coded == 99_999).mean() == pytest.approx(57 / 5000, abs=0.003)


def test_every_column_comes_in_its_own_type_with_its_missing_cells(made):
    assert [kind.kind for kind in made.dtypes] == [kind.kind for kind in TABLE.dtypes]
    assert list(made) == list(TABLE) and len(made) == 30_000
    assert (made.isna().mean() - TABLE.isna().mean()).abs().max() < 0.005


def test_columns_and_pairs_follow_the_table(made):
    for name in ("age", "spend", "visits", "limit", "paid"):
        assert ks_2samp(made[name].dropna(), TABLE[name].dropna()).statistic < 0.01
    shares = [pd.crosstab(t.plan, t.region, normalize=True) for t in (made, TABLE)]
    assert (shares[0] - shares[1]).abs().to_numpy().max() < 0.01
    assert (made.corr(numeric_only=True) - TABLE.corr(numeric_only=True)).abs().max().max() < 0.06
    assert made.spend.mean() == pytest.approx(TABLE.spend.mean(), rel=0.02)


def test_piles_codes_steps_and_orders_are_kept(made):
    assert (made.spend == 0).mean() == pytest.approx((TABLE.spend == 0).mean(), abs=0.005)
    assert set(made.term) == {36, 60} and not (made.limit % 25).any()
    assert made.age.dropna().equals(made.age.dropna().round(2))
    assert made.joined.dropna().equals(made.joined.dropna().dt.normalize())
    assert not (made.paid > made.spend).any() and not (made.joined > made.left).any()
    assert (made.left - made.joined).dt.days.median() < 8


def test_a_rule_that_a_later_shard_breaks_is_dropped(sketch):
    shard = TABLE.assign(paid=TABLE.spend * 1.2 + 0.001)
    made = sl.sample(sketch + sl.sketch(shard, like=sketch), 2000, as_frame=True)
    assert (made.paid > made.spend).mean() > 0.3


@pytest.mark.parametrize("by", [None, "title"])
def test_a_lone_row_is_not_given_away(rng, by):
    staff = pd.DataFrame(
        {"pay": rng.normal(5e4, 9e3, 5000).round(), "age": rng.integers(20, 60, 5000)}
    )
    staff["title"] = rng.choice(["clerk", "analyst"], 5000)
    staff.loc[7] = [4.2e6, 58, "chief"]
    made = sl.sample(sl.sketch(staff, size=64, by=by), 100_000, as_frame=True)
    assert made.pay.max() < 1e5 and set(made.title) == {"clerk", "analyst"}


def test_a_lone_row_in_a_version_1_sketch_is_not_given_away():
    made = sl.sample(sl.load(ROOT / "tests/released/v1/plain.sketch"), 5000)
    assert made.shape == (5000, 3) and made[:, 0].max() < 12


def test_rows_are_no_nearer_to_the_sketched_ones_than_to_others(rng):
    seen, unseen = rng.integers(0, 8, (2, 400, 12))
    made = sl.sample(sl.sketch(seen, size=256), 1500)
    near, far = ((made[:, None] != rows).sum(axis=2).min(axis=1) for rows in (seen, unseen))
    assert np.mean((near < far) + (near == far) / 2) < 0.58


def test_what_only_three_columns_show_is_kept(rng):
    a, b = rng.normal(size=(2, 25_000))
    made = sl.sample(
        sl.sketch(np.c_[a, b, a + b + 0.02 * rng.normal(size=25_000)], size=256), 20_000
    )
    assert np.std(made @ [1, 1, -1]) < 0.1


def test_the_command_gives_the_same_rows_as_python(cli, sketch):
    sketch.save("s")
    cli("sample s -n 3000 --seed 3 --where plan=gold --where term=60 -o out.parquet")
    made = sl.sample(
        sketch, 3000, where={"plan": "gold", "term": 60}, as_frame=True, random_state=3
    )
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), made)
    assert set(made.plan) == {"gold"} and set(made.term) == {60}
    assert made.visits.mean() == pytest.approx(TABLE[TABLE.plan == "gold"].visits.mean(), rel=0.1)
    for condition, message in (("plan=tin", "it has free"), ("term=x", "not a number"), ("a", "=")):
        assert message in cli.refuses("sample s -n 5 -o x.csv --where", condition)
    assert not Path("x.csv").exists()


@pytest.mark.parametrize("has_trees", [True, False])
@pytest.mark.parametrize(
    ("where", "query"),
    [
        (["age>=60", "region != 'east'"], "age >= 60 and region in ['north', 'west']"),
        (["spend > 0", "spend<10.5"], "0 < spend < 10.5"),
        ("joined < 2024-02-01", "joined < '2024-02-01'"),
        (["age=", "visits <= 1"], "age != age and visits <= 1"),
        (["visits>9"], "visits > 9"),
    ],
)
def test_rows_meet_comparisons_and_resemble_those_that_do(sketch, plain, has_trees, where, query):
    made = sl.sample(sketch if has_trees else plain, 4000, where=where, as_frame=True)
    assert len(made.query(query)) == 4000
    shares = [own.plan.value_counts(normalize=True) for own in (made, TABLE.query(query))]
    assert shares[0].sub(shares[1], fill_value=0).abs().max() < 0.1


def test_a_rare_condition_gives_varied_rows(rng):
    rows = rng.normal(size=(100_000, 1)) + 0.3 * rng.normal(size=(100_000, 2))
    made = sl.sample(sl.sketch(rows, size=16), 5000, where="x1 > 3.0")
    assert made[:, 0].mean() == pytest.approx(rows[rows[:, 1] > 3.0, 0].mean(), abs=0.35)
    assert len(np.unique(made[:, 0])) > 4000 and made[:, 1].min() > 3.0


@pytest.mark.parametrize(
    ("where", "message"),
    [("plan > free", "only = and !="), ("age <", "needs a value"), ("age > 900", "too few rows")],
)
def test_a_condition_that_makes_no_sense_is_refused(sketch, where, message):
    with pytest.raises(sl.InputError, match=message):
        sl.sample(sketch, 5, where=where)


def test_a_second_sample_is_not_decoded_again(monkeypatch):
    sketch = sl.sketch(TABLE, size=16)
    first = sl.sample(sketch, 100, random_state=1)
    monkeypatch.setattr(sources, "choose_source", None)
    assert not np.array_equal(sl.sample(sketch, 100, random_state=2), first, equal_nan=True)
    np.testing.assert_array_equal(sl.sample(sketch, 100, random_state=1), first)
    assert not pickle.loads(pickle.dumps(sketch)).decoded


def test_more_rows_than_one_pool_holds_keep_coming_fresh(rng):
    made = sl.sample(sl.sketch(rng.integers(10, size=(5000, 7)), size=16), 300_000)
    assert len(np.unique(made @ 10 ** np.arange(7))) > 240_000


@pytest.mark.parametrize("source", ["frame", "file"])
def test_stored_types_come_back(cli, rng, source):
    whole = pd.Series(rng.integers(0, 100, 500))
    table = pd.DataFrame(
        {
            "small": whole.astype("uint8"),
            "nullable": whole.sample(frac=1, ignore_index=True).astype("Int32"),
            "gappy": whole.astype("Int16").mask(whole < 9),
            "flag": (whole > 40).astype("boolean").mask(whole > 90),
            "single": rng.random(500).astype("float32"),
            "money": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(100, 9999, 500)],
            "kind": pd.Categorical(rng.choice(["a", "b"], 500)),
            "when": pd.date_range("2025-01-01", periods=500, freq="7h", tz="Asia/Tokyo", unit="ms"),
        }
    )
    table.to_parquet("t.parquet")
    sl.sketch(table if source == "frame" else "t.parquet", size=16).save("s")
    cli("sample s -n 300 -o made.parquet")
    cli("sample s -n 300 -o made.csv")
    for made in (sl.sample(sl.load("s"), 300, as_frame=True), pd.read_parquet("made.parquet")):
        assert list(map(str, made.dtypes)) == list(map(str, table.dtypes))
        assert made.money[0].as_tuple().exponent == -2
    assert pd.read_csv("made.csv").money.tolist() == made.money.astype(float).tolist()


def test_a_type_that_later_rows_outgrow_is_widened():
    first = sl.sketch({"n": np.arange(100, dtype="int8").repeat(5)}, size=16)
    total = first + sl.sketch({"n": np.full(50, 1000)}, like=first)
    assert sl.sample(total, 1000, as_frame=True).n.max() == 1000


def test_small_and_long_tailed_tables_are_good_and_keep_their_correlations(rng):
    shared = rng.normal(size=(20_000, 1))
    tails = pd.DataFrame(np.exp(3 * (shared + rng.normal(size=(20_000, 3))))).round()
    for table in (load_iris(as_frame=True).frame, load_wine(as_frame=True).frame[::4], tails):
        with warnings.catch_warnings(action="error"):
            made = sl.sample(sl.sketch(table, size=16), 10_000, as_frame=True)
        gaps = made.corr("spearman").to_numpy() - table.corr("spearman").to_numpy()
        assert np.abs(gaps).mean() < 0.8 / len(table) ** 0.5 + 0.01


def test_more_categories_than_can_be_paired_keep_their_counts(rng):
    table = pd.DataFrame(rng.choice(["a", "b", None], (400, 135), p=[0.1, 0.2, 0.7]))
    made = sl.sample(sl.sketch(table), 4000, as_frame=True)
    for level in "ab":
        assert np.abs((made == level).mean().to_numpy() - (table == level).mean()).max() < 0.03


def test_groups_come_back_as_a_column():
    sketch = sl.sketch(TABLE[["region", "visits", "plan"]], by="region", size=16)
    made = sl.sample(sketch, 20_000, as_frame=True)
    means = [t.groupby("region", dropna=False).visits.mean().tolist() for t in (made, TABLE)]
    assert means[0] == pytest.approx(means[1], rel=0.03)
    assert set(sl.sample(sketch, 9, where={"region": "east"}, as_frame=True).region) == {"east"}
    others = sl.sample(sketch, 99, where="region != east", as_frame=True)
    assert set(others.region) == {"north", "west"}


def test_a_table_too_wide_for_pair_tables_keeps_its_histograms(rng):
    rows = rng.exponential(size=(1500, 130)) * (rng.random((1500, 130)) < 0.3)
    made = sl.sample(sl.sketch(rows, size=256), 3000)
    assert np.abs((made == 0).mean(axis=0) - (rows == 0).mean(axis=0)).max() < 0.01


def test_a_date_that_has_outrun_its_bins_is_poor():
    table = TABLE[["joined", "visits"]].dropna().sort_values("joined")
    with pytest.warns(ConvergenceWarning, match="bins in joined"):
        sl.sample(sl.sketch(table, like=sl.sketch(table[:100], size=16)), 10)


def test_posterior_draws_have_the_closed_form_moments(rng):
    root, seen, sharpness = rng.normal(size=(3, 3)), rng.normal(size=3), np.array([0.5, 4, 30])
    precision, count = root @ root.T + np.eye(3), 50_000
    drawn = draw_posteriors(
        *(np.tile(row, (count, 1)) for row in (seen, sharpness)),
        np.ones((1, 3)),
        precision[None],
        np.zeros(count, int),
        rng.standard_normal((count, 3), np.float32),
    )
    covariance = np.linalg.inv(precision + np.diag(sharpness))
    mean = covariance @ (precision.sum(axis=1) + sharpness * seen)
    np.testing.assert_allclose(drawn.mean(axis=0), mean, atol=0.01)
    np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.01)


def test_smoothing_leaves_empty_what_does_not_occur(rng):
    kind = rng.integers(3, size=300)
    rows = {"size": rng.normal(2 * kind), "kind": np.array(["low", "mid", "top"])[kind]}
    pairs = sl.sketch(rows, size=16).profile.pairs_of("size", "kind")
    shares = PairShares.of(pairs, ["size", "kind"])
    before, after = (own.matrix[*shares.spans] for own in (shares, smoothed_pairs(shares, 300)))
    low = pairs.binning["kind"].levels.index("low")
    past_the_largest = slice(np.flatnonzero(before[:, low])[-1] + 1, None)
    assert before[past_the_largest].sum() > 0.3 and after[past_the_largest, low].sum() < 1e-6
    assert after.sum(axis=0) == pytest.approx(before.sum(axis=0), abs=1e-3)


def test_later_batches_are_as_faithful_as_the_first():
    flights = pd.read_csv(ROOT / "examples/data/flights.csv.gz").sample(3000, random_state=0)
    made = sl.sample(sl.sketch(flights, size=16), 160_000, as_frame=True)[-25_000:]
    for name in ("carrier", "month"):
        shares, true = (own[name].value_counts(normalize=True) for own in (made, flights))
        assert shares.sub(true, fill_value=0).abs().sum() / 2 < 0.01
