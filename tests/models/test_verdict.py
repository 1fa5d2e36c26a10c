"""Drift and small sketches count against a model only as far as it rests on what they lose."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cost_ratio
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import sketchlearn as sl
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import kmeans_model, kmeans_space
from sketchlearn.models.clustering.mixture import mixture_space
from sketchlearn.models.space import Points
from sketchlearn.models.verdict import table as checks
from sketchlearn.models.verdict.fits import KMeansFit, MixtureFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Check


def outgrown(table, name, **options):
    """A sketch whose plan was made when one column was a thousand times smaller."""
    first = sl.sketch(table.assign(**{name: table[name] / 1000}), size=64, **options)
    return sl.sketch(table, like=first, **options)


def test_clusters_that_do_not_rest_on_an_outgrown_column_are_good(rng):
    sides = rng.choice([-2.0, 2.0], (3000, 1))
    table = pd.DataFrame(sides + rng.normal(size=(3000, 3)), columns=list("abc"))
    table["d"] = rng.normal(size=3000)
    model = sl.KMeans(2, standardize=True).fit_sketch(outgrown(table, "d"))
    rows = table.to_numpy()
    assert cost_ratio(rows / rows.std(axis=0), model.cluster_centers_ / rows.std(axis=0)) < 1.03
    assert model.verdict_ == "good" and model.evidence_["source"] == "products"


def test_an_outgrown_input_matters_only_if_the_other_inputs_cannot_stand_in(rng):
    a, b, noise = rng.normal(size=(3, 3000))
    table = pd.DataFrame({"a": a, "copy": 5 + a + 0.1 * noise, "b": b + 5, "y": a + a**2 + b})
    model = sl.Regressor("additive").fit_sketch(outgrown(table, "copy"), "y")
    assert model.verdict_ == "good" and model.score(table, table.y) > 0.9
    with pytest.warns(Warning, match="drifted past the plan's bins in b"):
        assert model.fit_sketch(outgrown(table, "b"), "y").score(table, table.y) < 0.8


def test_the_linear_part_of_a_classifier_keeps_an_outgrown_slope_but_not_a_curve(rng):
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    slope, curve = (
        1 * (signal + rng.logistic(size=2000) > 0) for signal in (table.a, 3 * table.a**2 - 3)
    )
    model = sl.Classifier(1).fit_sketch(outgrown(table.assign(y=slope), "a", by="y"))
    peer = LogisticRegression().fit(table, slope)
    assert model.verdict_ == "good"
    assert model.score(table, slope) > peer.score(table, slope) - 0.02
    with pytest.warns(Warning, match="drifted past the plan's bins in a"):
        model.fit_sketch(outgrown(table.assign(y=curve), "a", by="y"))


def test_a_mixture_that_misses_the_exact_covariance_is_poor(rng):
    """The decoder cannot find one row that breaks a tight relation, so it is left out here."""
    rows = rng.normal(size=(1000, 1)) + 0.01 * rng.normal(size=(1000, 2))
    rows[0] = 2, -2
    subset = Subset.of(sl.sketch(rows, size=16))
    space = mixture_space(choose_source(subset, Purpose("mixture", 1), rng), "full", False)
    for own, good in ((rows, True), (rows[1:], False)):
        points = Points(space.coordinates.from_rows(own), np.ones(len(own)), 500)
        fit = MixtureFit(
            subset=subset,
            space=space,
            points=points,
            assign=None,
            mixture=None,
            kind="full",
            floor=np.full(2, 1e-6),
            at_stake=1.0,
        )
        assert judge(fit).good == good


def test_a_new_check_needs_only_its_line_in_the_table(monkeypatch, rng):
    def few_rows(fit, limit):
        return Check("rarity", 1 / fit.subset.rows, limit, "there are few rows", "collect more")

    monkeypatch.setattr(checks, "CHECKS", [*checks.CHECKS, (few_rows, KMeansFit, 1 / 500)])
    rows = rng.normal(size=(1000, 2)) + rng.choice([-5, 5], (1000, 1))
    assert sl.KMeans(2).fit(rows).verdict_ == "good"
    with pytest.warns(Warning, match="there are few rows.*collect more"):
        assert sl.KMeans(2).fit(rows[:100]).evidence_["rarity"] == 0.01


def test_few_rows_cost_a_classifier_little_against_logistic_regression(rng):
    rows, losses = rng.normal(size=(3000, 5)), []
    labels = rows.sum(axis=1) + rng.logistic(size=3000) > 0
    for own in np.split(np.arange(240), 4):
        models = [m.fit(rows[own], labels[own]) for m in (sl.Classifier(), LogisticRegression())]
        losses.append([log_loss(labels[240:], m.predict_proba(rows[240:])) for m in models])
    ours, theirs = np.mean(losses, axis=0)
    assert ours < 1.1 * theirs


def test_the_trees_speak_against_centres_that_the_decoded_points_bear_out(rng):
    """The points here are a blur with the right covariance, as a poor decoding would give."""
    rows = blobs(6000, width=2, count=6)[0]
    source = choose_source(Subset.of(sl.sketch(rows, size=16)), Purpose("kmeans", 1), rng)
    space = kmeans_space(source)
    blur = rng.multivariate_normal(rows.mean(axis=0), np.cov(rows.T), 6000)
    for own, good in ((rows, True), (blur, False)):
        points = Points(space.coordinates.from_rows(own), np.ones(6000), 3000)
        centres = KMeans(6, n_init=3, random_state=0).fit(points.points).cluster_centers_
        checks = kmeans_model(space, points, centres, rng).verdict.checks
        assert [c.passed for c in checks if c.name == "second_opinion"] == [good]


@pytest.mark.parametrize("seed", range(3))
def test_a_centre_for_a_thin_far_tail_raises_no_alarm(seed):
    rng = np.random.default_rng(seed)
    rows = np.c_[rng.gamma(3.5, 50, 20_000), rng.normal(size=20_000)]
    rows[:15, 0] = rng.uniform(900, 1500, 15)
    model = sl.KMeans(8, random_state=seed).fit(rows)
    assert model.verdict_ == "good" and cost_ratio(rows, model.cluster_centers_) < 1.02
