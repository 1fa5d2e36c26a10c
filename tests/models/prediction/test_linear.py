"""Linear regression with categories, against statsmodels on the rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import mixed_table

import sketchlearn as sl
from sketchlearn.base.arrays import principal_axes
from sketchlearn.models.prediction.known_target import with_least_spread

TABLE = mixed_table(4000).drop(columns="joined").dropna()
INPUTS = ["age", "visits", "plan", "region"]


@pytest.mark.parametrize("how", ["plain", "grouped", "weighted"])
def test_coefficients_and_errors_equal_least_squares(how, rng):
    weights = rng.integers(1, 4, len(TABLE)) if how == "weighted" else None
    sketch = sl.sketch(
        TABLE, by="plan" if how == "grouped" else None, sample_weight=weights, size=8
    )
    inputs = [name for name in INPUTS if name != sketch.by]
    model = sl.Regressor(columns=inputs).fit_sketch(sketch, "spend")
    formula = "spend ~ " + " + ".join(inputs)
    peer = smf.wls(formula, TABLE, weights=1.0 if weights is None else weights).fit()
    names = [name.replace("[T.", "=").rstrip("]") for name in peer.params.index]
    found = model.to_frame().loc[["(intercept)", *names[1:]]]
    np.testing.assert_allclose(found["coefficient"], peer.params, rtol=1e-8)
    np.testing.assert_allclose(model.predict(TABLE), peer.predict(TABLE), rtol=1e-7)
    if weights is None:
        np.testing.assert_allclose(found["standard_error"], peer.bse, rtol=1e-8)


def test_the_command_names_its_terms_and_saves_the_model(cli):
    TABLE.to_parquet("t.parquet")
    terms = cli.json("fit regression t.parquet --target spend --columns age,plan -o m.json")[
        "terms"
    ]
    assert [term["name"] for term in terms] == ["(intercept)", "age", "plan=free", "plan=gold"]
    cli("predict m.json t.parquet -o p.parquet")
    wanted = smf.ols("spend ~ age + plan", TABLE).fit().predict(TABLE)
    np.testing.assert_allclose(pd.read_parquet("p.parquet").iloc[:, 0], wanted, rtol=1e-7)


def test_a_new_level_gets_the_mean_effect():
    model = sl.Regressor(columns=["plan"]).fit_sketch(sl.sketch(TABLE, size=8), "spend")
    assert model.predict(TABLE[:1].assign(plan="new")) == pytest.approx(TABLE["spend"].mean())


@pytest.mark.parametrize("kind", ["linear", "additive", "trees"])
def test_rows_that_lack_the_target_and_an_input_do_not_shape_the_model(kind, rng):
    listed, other = rng.gamma(4, 50, (2, 8000))
    rows = pd.DataFrame({"listed": listed, "other": other})
    rows["stock"] = 4 * listed - other + rng.normal(0, 40, len(rows))
    rows.loc[rng.random(len(rows)) < 0.2 + 0.5 * (other > 200), ["listed", "stock"]] = np.nan
    model, known = sl.Regressor(kind).fit_sketch(sl.sketch(rows), "stock"), rows.dropna()
    score = model.score(known[["listed", "other"]], known["stock"])
    assert score > 0.95 and model.evidence_["quality"]["expected"] == pytest.approx(score, abs=0.06)
    if kind == "linear":
        assert model.coef_ == pytest.approx([4, -1], abs=0.1)


def test_a_direction_that_decoded_rows_lack_keeps_some_variance():
    """The third column copies the first, so their difference varies in no rows at all."""
    copy = np.array([[1, 0], [0, 1], [1, 0]])
    overall, estimate = (copy @ np.diag(own) @ copy.T for own in ([4, 9], [3, 1e-9]))
    wanted = copy @ np.diag([3, 0.9]) @ copy.T
    found = with_least_spread(estimate, principal_axes(overall), 0.1)
    np.testing.assert_allclose(found, wanted, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["linear", "additive"])
def test_near_copies_and_a_missing_target_give_no_false_promise(kind, rng):
    rows = pd.DataFrame(rng.lognormal(5, 3, (1000, 1)) * rng.normal(1, 0.01, (1000, 8)).cumprod(1))
    rows = rows.add_prefix("y")
    lacks = rng.random(1000) < np.where(rows["y0"] > rows["y0"].quantile(0.7), 0.7, 0.05)
    rows.loc[lacks, ["y3", "y7"]] = np.nan
    model, known = sl.Regressor(kind).fit_sketch(sl.sketch(rows), "y7"), rows.dropna()
    promised = model.evidence_["quality"]["expected"]
    assert promised <= 1
    assert model.verdict_ == "poor" or model.score(known, known["y7"]) > promised - 0.06


def _animals(rng):
    """Birds are never weighed. `ringed` tells them apart too, and is a number."""
    kinds = ["mouse", "rat", "vole", "finch", "quail", "wren"]
    codes = rng.choice(6, 6000, p=[0.4, 0.3, 0.2, 0.07, 0.02, 0.01])
    foot, age = rng.normal(20 + 3 * codes, 4), rng.gamma(3, 2, len(codes))
    weight = np.where(
        codes < 3, 2 * foot + age + 15 * (codes == 1) + rng.normal(0, 9, 6000), np.nan
    )
    columns = {"kind": np.take(kinds, codes), "ringed": 0.3 * (codes >= 3), "foot": foot}
    return pd.DataFrame(columns | {"age": age, "weight": weight})


@pytest.mark.parametrize("kind", ["linear", "additive"])
@pytest.mark.parametrize("marker", ["kind", "ringed"])
def test_a_target_that_whole_levels_lack_gives_the_fit_of_the_other_rows(kind, marker, rng):
    rows = _animals(rng)[[marker, "foot", "age", "weight"]]
    known = rows.dropna()
    best = smf.ols(f"weight ~ {marker} + foot + age", known).fit().rsquared
    model = sl.Regressor(kind, columns=list(rows)).fit_sketch(sl.sketch(rows), "weight")
    assert model.verdict_ == "good"
    assert model.score(known, known["weight"]) == pytest.approx(best, abs=0.01)
    assert model.evidence_["quality"]["expected"] == pytest.approx(best, abs=0.02)


@pytest.mark.filterwarnings("ignore")
def test_an_effect_within_the_narrow_range_that_has_a_target_is_right_or_poor(rng):
    rows = pd.DataFrame({"size": rng.lognormal(0, 1.5, 5000), "age": rng.normal(size=5000)})
    price = rows["size"] + 0.2 * rows["age"] + rng.normal(0, 0.1, len(rows))
    rows["price"] = price.where(rows["size"] < 4)
    model = sl.Regressor().fit_sketch(sl.sketch(rows), "price")
    assert model.verdict_ == "poor" or model.coef_ == pytest.approx([1, 0.2], rel=0.1)


@pytest.mark.filterwarnings("ignore")
def test_the_baseline_of_a_mixture_regression_counts_the_far_rows_too(rng):
    rows = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "y"])
    rows.iloc[:60] += [5, 0, 500]
    model = sl.Regressor("mixture").fit_sketch(sl.sketch(rows), "y")
    best = smf.ols("y ~ a + b", rows).fit().rsquared
    assert model.evidence_["quality"]["baseline"] == pytest.approx(best, abs=0.01)
