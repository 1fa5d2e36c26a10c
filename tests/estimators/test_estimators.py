import pickle

import numpy as np
import pytest
from helpers import blobs, farthest, frame
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import sketchlearn as sl

ESTIMATORS = [
    sl.KMeans(2, size=64),
    sl.GaussianMixture(size=16),
    sl.PCA(2),
    sl.Classifier(2, size=64),
    sl.Regressor(),
    *(sl.RandomProjection(1, method=method) for method in ("hadamard", "sparse", "pca")),
]


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, sl.KMeans | sl.Classifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "the random frequencies are drawn from the rows, which repetition changes; under one "
            "encoder, weights do equal repetition"
        )
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipelines_searches_pickles_and_frames():
    rows, labels, _ = blobs(600)
    table = frame(rows)
    pipeline = make_pipeline(sl.PCA(), sl.Classifier(1, size=16)).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 3]}, cv=2).fit(table, labels)
    assert search.best_score_ > 0.99
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (best.predict(table[["c", "b", "a"]]) == labels).mean() > 0.99
    assert best[0].transform(table).columns[0] == "pca0"
    assert not hasattr(clone(best)[0], "components_")


def test_partial_fit_is_never_stale():
    model = sl.PCA(1).partial_fit([[0.0, 0.0], [2.0, 0.0]])
    assert model.mean_.tolist() == [1, 0]
    assert model.partial_fit([[4.0, 9.0]]).mean_ == pytest.approx([2, 3])


@pytest.mark.parametrize("first", [1, 25_000], ids=["one row", "one cluster"])
def test_a_misleading_first_batch_spoils_nothing(first):
    rows, labels, truth = blobs(120_000, gap=300)
    rows = rows[labels.argsort()]
    model = sl.KMeans(4, size=512).partial_fit(rows[:first])
    for batch in np.array_split(rows[first:], 7):
        model.partial_fit(batch)
    assert farthest(model.cluster_centers_, truth) < 1 and model.verdict_ == "good"


def test_a_later_batch_is_matched_by_name():
    table = frame(blobs(100)[0])
    model = sl.PCA().partial_fit(table[:50]).partial_fit(table[50:][["c", "a", "b"]])
    assert model.mean_ == pytest.approx(table.mean())
    with pytest.raises(ValueError, match="lacks column b"):
        model.partial_fit(table[["a", "c"]])


def test_a_dict_of_columns_is_taken_like_a_frame():
    table = frame(blobs(100)[0])
    columns = {name: list(table[name]) for name in ("c", "a", "b")}
    assert sl.PCA().fit(columns).mean_ == pytest.approx(table[["c", "a", "b"]].mean())
    model = sl.PCA().fit(table)
    assert model.transform(columns) == pytest.approx(model.transform(table))


def test_a_long_table_is_predicted_in_its_own_order(rng):
    rows = rng.normal(size=(20_000, 2))
    model = sl.Regressor().fit(rows, rows @ [2.0, -3.0])
    np.testing.assert_allclose(model.predict(rows), rows @ [2.0, -3.0], atol=1e-8)
