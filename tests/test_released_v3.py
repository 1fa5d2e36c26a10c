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


def test_a_converted_sketch():
    old = sl.load(FOLDER / "converted.sketch")
    assert old.rebuilt.rows == old.n_rows == len(TABLE)
    assert old.counts("shop") == TABLE["shop"].value_counts().to_dict()
    later = sl.sketch(TABLE[:3].assign(shop=" new "), like=old)
    assert (old + later).counts("shop")["new"] == 3


def test_private_periods():
    first, second = (sl.load(FOLDER / f"private-{month}.sketch") for month in (1, 2))
    assert (first + second).privacy.epsilon == first.privacy.epsilon == 10
    assert (first + second).counts("shop") == pytest.approx({"a": 600, "b": 300}, abs=30)
