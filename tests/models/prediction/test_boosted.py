"""Boosted trees from a sketch, against scikit-learn's on the rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score

import sketchlearn as sl
from sketchlearn.models.prediction.boosted import Ensemble


def crossed(rows, seed):
    """The side decides which way x acts, so no sum of single effects can tell the result."""
    rng = np.random.default_rng(seed)
    x, side = rng.normal(size=rows), rng.choice(["left", "right"], rows)
    value = np.where(side == "left", x, -x) + rng.normal(0, 0.2, rows)
    table = pd.DataFrame({"x": x, "side": pd.Categorical(side), "noise": rng.normal(size=rows)})
    table.loc[rng.random(rows) < 0.1, "noise"] = np.nan
    return table, pd.Series(value, name="value")


(X, Y), (NEW_X, NEW_Y) = crossed(3000, 0), crossed(3000, 1)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_stored_trees_predict_as_scikit_learns(classes, rng):
    rows = rng.normal(size=(500, 3))
    target = (rows[:, 0] * rows[:, 1] > 0) + (rows[:, 2] > 0) * (classes != 2) * 1
    rows[rng.random(rows.shape) < 0.1] = np.nan
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    fitted = kind(max_iter=5).fit(rows, target)
    wanted = (fitted.decision_function if classes else fitted.predict)(rows)
    np.testing.assert_allclose(Ensemble.of(fitted)(rows), wanted.reshape(500, -1), atol=1e-12)


def test_regression_sees_an_interaction_and_the_command_agrees(cli):
    sketch = sl.sketch(X.assign(value=Y), size=64)
    model = sl.Regressor("trees").fit_sketch(sketch, "value")
    score = model.score(NEW_X, NEW_Y)
    assert score > HistGradientBoostingRegressor().fit(X, Y).score(NEW_X, NEW_Y) - 0.04
    assert model.evidence_["quality"]["expected"] == pytest.approx(score, abs=0.06)
    sketch.save("t.sketch")
    NEW_X.to_parquet("new.parquet")
    assert "boosted trees" in cli("fit regression t.sketch --target value --kind trees -o m.json")
    cli("predict m.json new.parquet -o p.parquet")
    for found in (pd.read_parquet("p.parquet").iloc[:, 0], sl.load("m.json").predict(NEW_X)):
        np.testing.assert_allclose(found, model.predict(NEW_X), atol=1e-9)


@pytest.mark.parametrize("how", ["target", "fit"])
def test_a_classifier_sees_it_too(how):
    model = sl.Classifier(kind="trees")
    if how == "fit":
        model.fit(X, Y > 0)
    else:
        model.fit_sketch(sl.sketch(X.assign(up=Y > 0), size=64), "up")
    peer = HistGradientBoostingClassifier().fit(X, Y > 0)
    ours, theirs = (roc_auc_score(NEW_Y > 0, m.predict_proba(NEW_X)[:, 1]) for m in (model, peer))
    assert ours > theirs - 0.02
    model.save("m.json")
    for copy in (sl.load("m.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_proba(NEW_X), model.predict_proba(NEW_X))


def test_a_file_whose_trees_loop_is_refused():
    sl.Regressor("trees", size=8).fit(X[:200], Y[:200]).save("m.json")
    with open("m.json") as file:
        fields = json.load(file)
    del fields["checksum"]
    fields["trees"]["steps"][0] = [0, 0, 0, 0]
    with open("m.json", "w") as file:
        json.dump(fields, file)
    with pytest.raises(sl.InputError):
        sl.load("m.json")


@pytest.mark.parametrize("kind", ["linear", "additive", "trees"])
def test_hundreds_of_levels_each_have_their_effect(kind, rng):
    stores = rng.integers(700, size=20_000)
    rows = pd.DataFrame({"store": [f"s{k}" for k in stores], "price": rng.normal(size=len(stores))})
    sold = 10 * rng.normal(size=700)[stores] + rows["price"] + rng.normal(size=len(stores))
    sketch = sl.sketch(rows.assign(sold=sold)[:16_000], size=16)
    model = sl.Regressor(kind, columns=["store", "price"]).fit_sketch(sketch, "sold")
    assert model.score(rows[16_000:], sold[16_000:]) > 0.95
