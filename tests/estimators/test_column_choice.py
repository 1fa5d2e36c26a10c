"""A column's fate does not depend on the entry point, and nothing is left out in silence."""

import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl


@pytest.fixture
def table(rng):
    shop = rng.choice(["east", "west"], 400)
    table = pd.DataFrame({"customer_id": np.arange(400) + 7000, "x": rng.normal(size=400)})
    return table.assign(shop=shop, y=table.x + 5 * (shop == "east"), big=table.x > 0)


@pytest.mark.parametrize(
    ("estimator", "command", "target", "used"),
    [
        (sl.Regressor(), "regression", "y", ["x"]),
        (sl.Regressor("additive"), "regression --kind additive", "y", ["x", "shop"]),
        (sl.Classifier(), "classifier", "big", ["x", "shop"]),
        (sl.KMeans(2), "kmeans -k 2", None, ["x"]),
        (sl.PCA(), "pca", None, ["x"]),
    ],
    ids=repr,
)
def test_every_entry_point_uses_the_same_columns(cli, table, estimator, command, target, used):
    inputs = table[["customer_id", "x", "shop"]]
    whole, named = (table[[*inputs, target]], [target]) if target else (inputs, [])
    whole.to_csv("t.csv", index=False)
    sketch = sl.sketch(whole, size=64)
    for fit in (
        lambda: estimator.fit(inputs, table[target] if target else None),
        lambda: estimator.fit_sketch(sketch, *named),
    ):
        with pytest.warns(sl.InputWarning) as told:
            assert list(fit().feature_names_in_) == used
        text = " ".join(str(warning.message) for warning in told)
        assert all((name in text) == (name not in used) for name in ("customer_id", "shop"))
    cli(f"fit {command} t.csv --force -o m.json" + f" --target {target}" * bool(target))
    assert list(sl.load("m.json").feature_names_in_) == used
    assert all((name in cli.err) == (name not in used) for name in ("customer_id", "shop"))


def test_a_named_identifier_is_used(table):
    columns = ["customer_id", "x"]
    assert list(sl.PCA(columns=columns).fit(table).feature_names_in_) == columns


@pytest.mark.parametrize("size", [None, 16, 32])
def test_additive_regression_takes_any_size(rng, size):
    inputs = rng.normal(size=(2000, 2))
    target = np.abs(inputs[:, 0]) + inputs[:, 1]
    assert sl.Regressor("additive", size=size).fit(inputs, target).score(inputs, target) > 0.95
