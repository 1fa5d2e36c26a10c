"""Sample files of version 3. Once it is released they must open, whole, for ever."""

import numpy as np
import pytest
from helpers import ROOT, assert_same_sketch
from test_released_v2 import TABLE

import sketchlearn as sl

FOLDER = ROOT / "tests" / "released" / "v3"


def test_a_sketch():
    old = sl.load(FOLDER / "plain.sketch")
    again = sl.sketch(TABLE, like=old)
    assert_same_sketch(old, again)
    assert (old - again).n_rows == 0
    means = [a["value"] for a in sl.query(old, by="shop", mean="paid").answers if a["column"]]
    assert means == pytest.approx(list(TABLE.groupby("shop")["paid"].mean()))
    made = sl.sample(old, 500, as_frame=True)
    assert ((made["size"] > 5) == (made["kind"] == "v")).mean() > 0.98


@pytest.mark.parametrize("kind", ["linear", "trees", "classifier"])
def test_a_model(kind):
    model = sl.load(FOLDER / f"{kind}.json")
    found = (model.predict_proba if kind == "classifier" else model.predict)(TABLE[:8])
    np.testing.assert_allclose(found, np.load(FOLDER / "predictions.npz")[kind], atol=1e-9)
