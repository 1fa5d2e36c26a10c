import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import sketchlearn as sl
from sketchlearn.models.model_file import load_model
from sketchlearn.models.prediction.shrinkage import GroupedDesign, logistic


def shop(rows, seed=0):
    """A table, and the known additive function of it that lies behind `spend` and `buys`."""
    rng = np.random.default_rng(seed)
    age, days = rng.uniform(18, 80, rows), rng.integers(0, 300, rows)
    town, unknown = rng.choice(["east", "west", "north", None], rows), rng.random(rows) < 0.2
    truth = np.where(unknown, -2, 2 - ((age - 50) / 15) ** 2) + (town == "west") + days / 300
    table = {
        "age": np.where(unknown, np.nan, age),
        "town": town,
        "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D"),
        "noise": rng.normal(size=rows),
        "spend": truth + rng.normal(0, 0.3, rows),
        "buys": np.where(rng.random(rows) < expit(truth), "yes", "no"),
    }
    return pd.DataFrame(table), truth


TRAIN, (TEST, TRUTH) = shop(4000)[0], shop(1000, 1)


@pytest.mark.parametrize("way", ["target", "fit"])
def test_probabilities_are_the_true_ones_with_categories_dates_and_gaps(way, tmp_path):
    model = sl.Classifier(exclude=["spend"], size=64)
    if way == "fit":
        model.fit(TRAIN.drop(columns="buys"), TRAIN.buys)
    else:
        model.fit_sketch(sl.sketch(TRAIN, size=32), target="buys")
    found = pickle.loads(pickle.dumps(model)).predict_proba(TEST)
    assert np.abs(found[:, 1] - expit(TRUTH)).mean() < 0.04 and model.verdict_ == "good"
    best = np.maximum(expit(TRUTH), expit(-TRUTH)).mean()
    assert model.evidence_["quality"]["expected"] == pytest.approx(best, abs=0.025)
    model.save(tmp_path / "m")
    loaded, vectors = load_model(tmp_path / "m"), model._vectors(TEST)
    assert loaded.probabilities(vectors) == pytest.approx(found)
    odd = model._vectors(TEST.assign(town="nowhere"))
    assert (loaded.anomaly_score(odd) > loaded.anomaly_score(vectors)).all()


@pytest.mark.parametrize("gaps", [False, True])
def test_additive_regression_finds_the_truth_whatever_rows_lack_the_target(gaps):
    lacking = gaps & (TRAIN.town == "west") & (TRAIN.index % 3 > 0)
    model = sl.Regressor("additive", exclude=["buys"])
    model.fit(TRAIN.drop(columns="spend"), TRAIN.spend)
    if gaps:
        model.fit_sketch(sl.sketch(TRAIN.assign(spend=TRAIN.spend.mask(lacking)), size=32), "spend")
    assert np.sqrt(np.mean((model.predict(TEST) - TRUTH) ** 2)) < 0.12
    expected = model.evidence_["quality"]["expected"]
    assert expected == pytest.approx(model.score(TEST, TEST.spend), abs=0.02 + 0.02 * gaps)


def test_additive_regression_of_an_exact_line_is_exact(rng):
    rows = rng.lognormal(size=(500, 2))
    model = sl.Regressor("additive").fit(rows, rows @ [2, -3])
    assert model.predict(10 * rows) == pytest.approx(rows @ [20, -30])


@pytest.mark.parametrize("shape", ["zero-heavy", "near copies"])
def test_it_keeps_up_with_logistic_regression(shape, rng):
    rows = rng.lognormal(size=(4000, 3)) * (rng.random((4000, 3)) < 0.3)
    rows = rows if shape == "zero-heavy" else rng.normal(size=(4000, 3))
    labels = rng.random(4000) < expit(rows @ [2, -2, 0] - 1)
    rows = rows if shape == "zero-heavy" else rows + rng.normal(0, 100, (4000, 1))
    ours, peer = (
        log_loss(labels[2000:], m.fit(rows[:2000], labels[:2000]).predict_proba(rows[2000:]))
        for m in (sl.Classifier(2, size=64), LogisticRegression(max_iter=1000))
    )
    assert ours < 1.05 * peer


def test_with_many_rows_the_logistic_fit_is_that_of_maximum_likelihood(rng):
    rows = rng.normal(size=(600, 3))
    labels = (rows + rng.gumbel(size=(600, 3))).argmax(axis=1)
    ours = logistic(GroupedDesign.of_numbers(rows), labels, np.full(600, 1e3))
    peer = LogisticRegression(C=1e6, tol=1e-8).fit(rows, labels)
    assert pytest.approx(peer.coef_, abs=0.01) == ours.coefficients.T


def test_the_command_prints_the_strongest_column_first_and_its_model_predicts(cli):
    sl.sketch(TRAIN, size=32).save("s")
    TEST.to_csv("new.csv", index=False)
    fitted = cli.json("fit classifier s --target buys --exclude spend -o m")
    assert fitted["classes"] == ["no", "yes"]
    cli("predict m new.csv -o p.csv")
    assert np.mean((pd.read_csv("p.csv").prediction == "yes") == (TRUTH > 0)) > 0.93
    text = cli("fit regression s --target spend --kind additive --exclude buys")
    assert text.index("age (") < text.index("town (") < text.index("west") < text.index("day (")


def test_a_model_that_explains_nothing_says_so(rng):
    a, b = rng.normal(size=(2, 3000))
    sketch = sl.sketch({"a": a, "b": b, "y": (a * b > 0) * 1}, size=32)
    for model in (sl.Classifier(), sl.Regressor("additive")):
        with pytest.warns(Warning, match="explains next to nothing"):
            model.fit_sketch(sketch, "y")
        assert "two or more inputs together" in model.evidence_["remarks"][1]


def test_a_drifted_plan_is_poor():
    first = sl.sketch(TRAIN.assign(age=TRAIN.age - 100), size=32)
    with pytest.warns(Warning, match="drifted past the plan's bins in age"):
        sl.Classifier().fit_sketch(sl.sketch(TRAIN, like=first), "buys")


def test_what_cannot_be_fitted_is_refused():
    sketch = sl.sketch(TRAIN, size=32)
    for target, message in ((None, "--target"), ("spend", "more values")):
        with pytest.raises(sl.InputError, match=message):
            sl.Classifier().fit_sketch(sketch, target)
    with pytest.raises(sl.InputError, match="cannot take more rows"):
        sl.Classifier().fit_sketch(sketch, "buys").partial_fit(TRAIN, TRAIN.buys)


@pytest.mark.parametrize("lacks", ["at random", "where a is high", "where b is extreme"])
def test_linear_regression_fits_the_rows_that_have_a_target(rng, lacks):
    inputs = rng.normal(size=(8000, 3)) @ [[1, 0.6, 0], [0, 1, 0.5], [0, 0, 1]] + [5, 0, -2]
    table = pd.DataFrame(inputs, columns=list("abc"))
    target = inputs @ [2, -1, 0.5] + 7 + rng.normal(size=8000)
    known = {
        "at random": rng.random(8000) < 0.6,
        "where a is high": table.a < 4.5,
        "where b is extreme": table.b.abs() < 1,
    }[lacks]
    sketch = sl.sketch(table.assign(y=np.where(known, target, np.nan)), size=32)
    ours, peer = sl.Regressor().fit_sketch(sketch, "y"), LinearRegression()
    peer.fit(table[known], target[known])
    assert ours.coef_ == pytest.approx(peer.coef_, abs=0.06)
    assert ours.score(table[known], peer.predict(table[known])) > 0.999
    assert not ours.evidence_.get("exact")


def test_a_mixture_regression_is_poor_if_many_targets_are_missing(rng):
    a = rng.normal(size=500)
    sketch = sl.sketch({"a": a, "y": np.where(rng.random(500) < 0.7, a, np.nan)}, size=32)
    with pytest.warns(Warning, match="y is missing in"):
        assert sl.Regressor("mixture").fit_sketch(sketch, "y").verdict_ == "poor"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(2))
def test_a_mixture_regression_keeps_its_promise_on_inputs_of_two_values(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame((rng.random((12_000, 8)) < 0.25) * 1.0).add_prefix("x")
    is_far = rng.random(len(rows)) < 0.005 + 0.08 * rows["x0"]
    rows["y"] = rng.normal(size=len(rows)) + 60 * is_far
    train, test = rows[:2000], rows[2000:]
    model = sl.Regressor("mixture", random_state=0).fit_sketch(
        sl.sketch(train, random_state=0), "y"
    )
    score = model.score(test, test["y"])
    assert score > -0.05
    assert model.evidence_["quality"]["expected"] < score + 0.1


def test_a_mixture_regression_is_good_where_only_a_product_of_inputs_matters(rng):
    rows = pd.DataFrame(rng.normal(size=(8000, 3)), columns=["a", "b", "c"])
    rows["y"] = rows["a"] * rows["b"]
    model = sl.Regressor("mixture").fit_sketch(sl.sketch(rows[:6000]), "y")
    assert model.verdict_ == "good"
    assert model.score(rows[6000:], rows["y"][6000:]) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_a_lone_far_row_does_not_pass_its_target_on_in_a_mixture_regression(rng):
    rows = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["a", "b", "y"])
    rows.loc[0] = [30, 0, 200]
    model = sl.Regressor("mixture").fit_sketch(sl.sketch(rows), "y")
    beside = pd.DataFrame({"a": [30.0], "b": [0.0]})
    line = np.polyval(np.polyfit(rows["a"], rows["y"], 1), 30)
    assert model.predict(beside)[0] == pytest.approx(line, abs=2)
