"""A sketch's figures as frames, against pandas on the rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table

import sketchlearn as sl

TABLE = mixed_table(5000)
# Ages are missing where they are unusual, so that a correlation depends on which rows it is of.
TABLE.loc[TABLE["visits"] > 4, "age"] = np.nan
NUMBERS = TABLE[["age", "spend", "visits"]]


@pytest.fixture(scope="module")
def sketch():
    first = sl.sketch(TABLE[:3000], size=16)
    return first + sl.sketch(TABLE[3000:], like=first)


def test_correlations_are_those_of_the_rows_that_have_both(sketch):
    np.testing.assert_allclose(sketch.correlation, NUMBERS.corr(), atol=1e-10)


def test_describe(sketch):
    found, wanted = sketch.describe(), TABLE.describe(include="all")
    for figure in ("count", "mean", "std", "min", "max"):
        assert list(found.loc[figure, list(NUMBERS)]) == pytest.approx(
            list(wanted.loc[figure, list(NUMBERS)])
        )
    assert found.loc["50%", "visits"] == wanted.loc["50%", "visits"]
    assert list(found.loc[["unique", "top", "freq"], "region"]) == list(
        wanted.loc[["unique", "top", "freq"], "region"]
    )
    assert pd.Timestamp(found.loc["max", "joined"]) == TABLE["joined"].max()
