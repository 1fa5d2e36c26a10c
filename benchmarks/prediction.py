"""Classifiers and regressions from default sketches, against scikit-learn on all the rows."""

import os
import time

import numpy as np
import pandas as pd
from broad_tables import as_they_come
from common import available, heading, mixed_tables, row, run, spread
from fidelity import NOT_MODELLED
from queries import public_bounds
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sketchlearn as sl

TARGETS = {
    "adult": "income",
    "stops": "personSearch",
    "lending": "Class",
    "fertility": "morekids",
    "wages": "realrinc",
    "departures": "arr_delay",
    "hotel": "avg_price_per_room",
    "housing": "inventory",
    "counties": "murdrate",
    "birds": "speed",
}


def split(frame):
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    return frame[: len(frame) * 4 // 5], frame[len(frame) * 4 // 5 :]


def trees(train, test, target, classify):
    """Boosted trees' probabilities or predictions for the test rows."""
    both = pd.concat([train, test]).drop(columns=target)
    for name in both.select_dtypes(exclude="number"):
        levels = train[name].value_counts().index[:250]
        both[name] = pd.Categorical.from_codes(levels.get_indexer(both[name]), levels)
    known = train[target].notna().to_numpy()
    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    small = {"max_depth": 3, "max_iter": 60} if len(train) < 6000 else {}  # the defaults overfit
    model = kind(random_state=0, **small).fit(both[: len(train)][known], train[target][known])
    return (model.predict_proba if classify else model.predict)(both[len(train) :])


def whole_tables():
    columns = ("Table", "Measure", "Trees on the rows", "Trees", "CPU s", "Additive", "CPU s")
    heading("A column of an ordinary sketch, on held-out rows", *columns)
    for name, _, frame in mixed_tables(TARGETS):
        train, test = split(frame.drop(columns=NOT_MODELLED, errors="ignore"))
        target, classify = TARGETS[name], frame[TARGETS[name]].nunique() == 2
        test, sketch = test.dropna(subset=target), sl.sketch(train, progress=False)

        def score(found, truth=test[target], classify=classify):
            return roc_auc_score(truth, found[:, 1]) if classify else r2_score(truth, found)

        figures = [score(trees(train, test, target, classify))]
        for kind in ("trees", "blend" if classify else "additive"):
            start = time.process_time()
            model = (sl.Classifier if classify else sl.Regressor)(kind=kind).fit_sketch(
                sketch, target
            )
            seconds = f"{time.process_time() - start:.1f}"
            figures += [score((model.predict_proba if classify else model.predict)(test)), seconds]
        row(name, "AUC" if classify else "R²", *figures)


def promises():
    """A number is predicted from every other column, and scored on the other half of the rows."""
    gaps = {kind: {} for kind in ("linear", "additive", "trees")}
    for name, frame in as_they_come(int(os.environ.get("BENCH_TABLES", 60)), 3000, 30_000):
        frame = frame.sample(frac=1, random_state=0)
        train, test = frame[::2], frame[1::2]
        sketch = sl.sketch(train, progress=False)
        numbers = [
            n for n in sketch.columns if train[n].dtype.kind in "if" and train[n].nunique() > 10
        ]
        for kind in gaps if numbers and 2 < len(sketch.columns) <= 40 else ():
            known = test.dropna(subset=numbers[-1])
            model = sl.Regressor(kind).fit_sketch(sketch, numbers[-1])
            if model.verdict_ == "good":
                score = r2_score(known[numbers[-1]], model.predict(known))
                gaps[kind][name] = model.evidence_["quality"]["expected"] - score
    columns = ("Kind", "Good", "Median", "Within 0.06", "Over by more", "Most", "On")
    heading("The R² that a good model promises, less its score", *columns)
    for kind, own in gaps.items():
        own = pd.Series(own)
        counts = (own.abs() <= 0.06).sum(), (own > 0.06).sum()
        row(kind, len(own), own.median(), *counts, own.max(), ", ".join(own.nlargest(3).index))


def _awkward_tables():
    rng = np.random.default_rng(0)

    def labelled(rows, signal=None, classes=2, shift=0.0, strength=3.0):
        signal = rows if signal is None else signal
        scores = (
            (signal - signal.mean(axis=0))
            / spread(signal)
            @ rng.normal(size=(signal.shape[1], classes))
        )
        scores = scores * strength / scores.std() / 2 + shift * (np.arange(classes) == 0)
        return rows, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)

    def normal(*shape):
        return rng.normal(size=shape)

    yield "one-hot", *labelled(np.hstack([np.eye(6)[rng.integers(6, size=6000)] for _ in "abcd"]))
    yield "zero-heavy", *labelled(np.exp(normal(6000, 8)) * (rng.random((6000, 8)) < 0.2))
    yield "log-normal", *labelled(np.exp(1.5 * normal(6000, 8)))
    yield "rare class", *labelled(normal(8000, 10), shift=6.5)
    yield "12 classes", *labelled(normal(4000, 6), classes=12)
    gap = normal(4000, 3)
    yield "near copies", *labelled(normal(4000, 1) + 0.02 * gap, np.diff(gap))
    yield "200 columns", *labelled(normal(3000, 200))
    yield "60 rows", *labelled(normal(120, 5))
    for name in ("wine", "breast_cancer", "digits"):
        rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        order = rng.permutation(len(rows))
        yield name, rows[order], labels[order]


def _against_logistic(name, rows, labels, cut, **options):
    train, (test, truth), start = (
        (rows[:cut], labels[:cut]),
        (rows[cut:], labels[cut:]),
        time.process_time(),
    )
    if options:
        ours = sl.Classifier().fit_sketch(sl.sketch(train[0], by=train[1], **options))
    else:
        ours = sl.Classifier().fit(*train)
    seconds = f"{time.process_time() - start:.1f}"
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)).fit(*train)
    accuracy = [model.score(test, truth) for model in (ours, peer)]
    loss = [
        log_loss(truth, model.predict_proba(test), labels=model.classes_) for model in (ours, peer)
    ]
    blend = " / ".join(f"{weight:.2f}" for weight in ours.model_.blend.values())
    expected = ours.evidence_["quality"]["expected"]
    row(name, expected, *accuracy, *loss, blend, ours.verdict_, seconds)


AGAINST = (
    "Table",
    "Expected",
    "Accuracy",
    "Logistic",
    "Log-loss",
    "Logistic",
    "Linear / additive / mixture",
    "Verdict",
    "CPU s",
)


def awkward():
    heading("Classifier().fit against logistic regression, on held-out rows", *AGAINST)
    for name, rows, labels in _awkward_tables():
        _against_logistic(name, rows, labels, len(rows) // 2)


def private():
    heading("The same from private sketches at ε = 10", *AGAINST)
    for name, rows, labels in list(_awkward_tables())[:4]:
        bounds = dict(enumerate(np.c_[rows.min(axis=0), rows.max(axis=0)].tolist()))
        options = {"bounds": bounds, "epsilon": 10, "delta": 1e-6, "groups": [0, 1]}
        _against_logistic(name, rows, labels, len(rows) // 2, **options)


def images():
    heading("Classes that need the mixtures", *AGAINST)
    for name, rows, labels in available(["letter", "fashion10"]):
        _against_logistic(name, rows, labels, {"fashion10": 60_000, "letter": 16_000}[name])


def curves():
    heading("Held-out R²", "Table", "Mixture", "Additive", "Linear, on the rows")
    for name, rows, _ in available(["california"]):
        train, test = np.split(np.random.default_rng(0).permutation(rows), [16_000])
        models = sl.Regressor("mixture"), sl.Regressor("additive"), LinearRegression()
        row(
            name,
            *(m.fit(train[:, :-1], train[:, -1]).score(test[:, :-1], test[:, -1]) for m in models),
        )


def private_promises():
    """Each good model's expected R² less its score on the other half of the table."""
    targets = {"adult": "age", "wages": "realrinc", "lending": "int_rate", "weather": "temp"}
    targets |= {"housing": "sales", "hotel": "avg_price_per_room", "mothers": "age"}
    excess = {kind: [] for kind in ("linear", "additive", "trees")}
    for name, _, frame in mixed_tables(targets):
        frame = frame.loc[:, frame.nunique() > 1].select_dtypes(exclude=["datetime", "datetimetz"])
        bounds, target = public_bounds(frame), targets[name]
        frame = frame[list(bounds)].dropna(subset=target).sample(frac=1, random_state=0)
        train, test = frame[::2], frame[1::2]
        for epsilon, delta in ((0.3, 1e-6), (3, 1e-6), (1, 0)):
            sketch = sl.sketch(train, bounds=bounds, epsilon=epsilon, delta=delta, progress=False)
            for kind, found in excess.items():
                model = sl.Regressor(kind).fit_sketch(sketch, target)
                if model.verdict_ == "good":
                    score = model.score(test.drop(columns=target), test[target])
                    found.append(model.evidence_["quality"]["expected"] - score)
    heading("Promises from private sketches", "Kind", "Good", "Median", "Least", "Most")
    for kind, found in excess.items():
        row(kind, len(found), np.median(found), min(found), max(found))


if __name__ == "__main__":
    run(whole_tables, promises, awkward, private, private_promises, images, curves)
