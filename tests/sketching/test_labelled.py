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


def test_frames_carry_their_labels(sketch):
    pd.testing.assert_frame_equal(sketch.to_frame("correlation"), NUMBERS.corr())
    assert sketch.to_frame()["mean"].to_dict() == pytest.approx(NUMBERS.mean().to_dict())
    both = NUMBERS[["age", "spend"]].dropna().cov(ddof=0).loc["age", "spend"]
    assert sketch.to_frame("covariance").loc["age", "spend"] == pytest.approx(both)
    wanted = pd.crosstab(TABLE["plan"], TABLE["region"])
    assert (
        sketch.to_frame("counts", "plan", "region").loc[wanted.index, wanted.columns] == wanted
    ).all(axis=None)
    with pytest.raises(sl.InputError, match="to_frame takes"):
        sketch.to_frame("median")


def test_centres_and_loadings_carry_theirs(sketch):
    clusters, axes = sl.KMeans(3).fit_sketch(sketch), sl.PCA(2).fit_sketch(sketch)
    np.testing.assert_allclose(clusters.to_frame()[list(NUMBERS)], clusters.cluster_centers_)
    np.testing.assert_allclose(axes.to_frame().loc[list(NUMBERS)].T, axes.components_)


def test_names_stay_text_in_every_display():
    rows = TABLE.rename(columns={"age": "<img>"})
    first = sl.sketch(rows, size=64)
    second = sl.sketch(rows.assign(**{"<img>": rows["<img>"] + 9}), like=first)
    pages = [own._repr_html_() for own in (first, sl.compare(first, second))]
    for page in [*pages, sl.PCA(1).fit_sketch(first)._repr_mimebundle_()["text/html"]]:
        assert "<img>" not in page and "&lt;img&gt;" in page
