"""How the broad benchmark tries each model on a table, and scores it beside a peer."""

import time
import warnings
import zlib
from functools import cached_property, partial

import numpy as np
import pandas as pd
from common import best_cost, cost, remembered, spread
from fidelity import Judge
from prediction import split, trees
from sklearn.metrics import log_loss, r2_score
from sklearn.mixture import GaussianMixture

import sketchlearn as sl

COMPONENTS, MOST_SCORED = 6, 20_000
# Added to every variance of the z-scores. Without it, EM's gain is that of closing in on a value
# that repeats, and says nothing about the rest of the table.
REG_COVAR = 1e-3
best_trees = remembered(trees)


@remembered
def em_scores(rows, kind):
    """The log-likelihood of one Gaussian, and that of EM's mixture."""
    options = {"covariance_type": kind, "reg_covar": REG_COVAR, "random_state": 0}
    return [GaussianMixture(count, **options).fit(rows).score(rows) for count in (1, COMPONENTS)]


class Trial:
    """One table and one seed. Each method gives a shortfall and a verdict, or None if it does not
    apply to the table."""

    def __init__(self, case, seed):
        self.case, self.seed, self.frame = case, seed, case.frame(seed)
        self.numbers = list(self.frame.select_dtypes("number"))
        self.categories = [name for name in self.frame if name not in self.numbers]
        self.train, self.test = split(self.frame)

    @cached_property
    def sketch(self):
        return sl.sketch(self.frame, random_state=self.seed)

    @cached_property
    def training_sketch(self):
        return sl.sketch(self.train, random_state=self.seed)

    def _filled(self, names):
        return self.frame[names].fillna(self.frame[names].mean()).to_numpy()

    def kmeans(self, standardize, names=None):
        """The cost over that of `KMeans(n_init=10)`, less 1."""
        names, count = names or self.numbers, self.case.clusters
        model = sl.KMeans(count, columns=names, standardize=standardize, random_state=self.seed)
        rows = self._filled(names)
        scale = spread(rows) if standardize else 1.0
        own = cost(rows, model.fit_sketch(self.sketch).cluster_centers_, scale)
        best = best_cost(rows, count, scale)
        return (own / best - 1, model.verdict_) if best > 1e-9 * np.var(rows / scale) else None

    def kmeans_of_three(self):
        return self.kmeans(True, self.numbers[:3]) if len(self.numbers) > 3 else None

    def kmeans_with_categories(self):
        frame = self.frame
        if self.case.family in ("tails", "oddities"):  # these have no category of their own
            first = frame[self.numbers[0]]
            frame = frame.assign(side=np.where(first > first.median(), "high", "low"))
        elif not self.categories:
            return None
        rows, count = self._filled(self.numbers), self.case.clusters
        levels = pd.get_dummies(frame.drop(columns=self.numbers), dummy_na=True).to_numpy(float)
        best = best_cost(np.c_[rows / spread(rows), levels / np.sqrt(2)], count)
        model = sl.KMeans(count, columns=list(frame), standardize=True, random_state=self.seed)
        sketch = self.sketch if self.categories else sl.sketch(frame, random_state=self.seed)
        own = -model.fit_sketch(sketch).score(frame) / len(rows)
        return own / best - 1, model.verdict_

    def mixture(self, kind):
        """The share of EM's gain in log-likelihood over one Gaussian that is missed."""
        rows = self._filled(self.numbers)[:: 1 + len(self.frame) // (2 * MOST_SCORED + 1)]
        rows = (rows - rows.mean(axis=0)) / spread(rows)
        one, best = em_scores(rows, kind)
        model = sl.GaussianMixture(
            COMPONENTS, covariance_type=kind, reg_covar=REG_COVAR, random_state=self.seed
        )
        own = model.fit_sketch(sl.sketch(rows, random_state=self.seed)).score(rows)
        return (best - own) / max(best - one, 0.1), model.verdict_

    def pca(self):
        """The share of the best two components' variance that is missed."""
        rows = self._filled(self.numbers)
        correlation = np.cov((rows / spread(rows)).T)
        model = sl.PCA(2, standardize=True).fit_sketch(self.sketch)
        kept = np.sum(model.components_ @ correlation * model.components_)
        return 1 - kept / np.linalg.eigvalsh(correlation)[-2:].sum(), model.verdict_

    def regression(self, kind):
        """The held-out R² of boosted trees, less the model's."""
        target = max(self.numbers, key=lambda name: self.frame[name].nunique())
        names = list(self.frame) if kind == "additive" else self.numbers
        train, test = self.train[names], self.test[names].dropna(subset=target)
        model = sl.Regressor(kind, columns=names, random_state=self.seed)
        own = model.fit_sketch(self.training_sketch, target).predict(test)
        peer = best_trees(train, test, target, False)
        return r2_score(test[target], peer) - r2_score(test[target], own), model.verdict_

    def classifier(self, by_class):
        """The held-out share of the log-loss that boosted trees explain, less the model's."""
        for target in reversed(list(self.frame)):
            counts = self.train[target].value_counts()
            known = self.frame[target].isin(counts.index).all()
            if known and len(counts) <= 6 and counts.min() >= 20:
                break
        else:
            return None
        train, test = (f.astype({target: "str"}) for f in (self.train, self.test))
        train, test = (f.assign(**{target: "is " + f[target]}) for f in (train, test))
        sketch = sl.sketch(train, by=target if by_class else None, random_state=self.seed)
        model = sl.Classifier(random_state=self.seed).fit_sketch(sketch, target)
        own, peer = (
            log_loss(test[target], found, labels=model.classes_)
            for found in (model.predict_proba(test), best_trees(train, test, target, True))
        )
        shares = counts / counts.sum()
        return (own - peer) / -(shares @ np.log(shares)), model.verdict_

    def synthetic(self):
        """The mean total variation between synthetic and real tables of three columns."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            made = sl.sample(self.sketch, 20_000, as_frame=True, random_state=self.seed)
        poor = any("verdict is poor" in str(warning.message) for warning in caught)
        judge = Judge(self.frame, self.frame, None)
        return judge.table_error(made, min(3, self.frame.shape[1])), "poor" if poor else "good"


# For each model: how it is tried, the shortfall from which a result is bad, and on one in how many
# of the tables it is tried. The slow ones take turns, so that a run ends within the hour.
MODELS = {
    "kmeans": (partial(Trial.kmeans, standardize=False), 0.1, 1),
    "kmeans-standardised": (partial(Trial.kmeans, standardize=True), 0.1, 1),
    "kmeans-three": (Trial.kmeans_of_three, 0.1, 2),
    "kmeans-categories": (Trial.kmeans_with_categories, 0.1, 2),
    "mixture-full": (partial(Trial.mixture, kind="full"), 0.3, 2),
    "mixture-diag": (partial(Trial.mixture, kind="diag"), 0.3, 5),
    "pca": (Trial.pca, 0.05, 1),
    "linear": (partial(Trial.regression, kind="linear"), np.inf, 1),
    "additive": (partial(Trial.regression, kind="additive"), 0.15, 1),
    "mixture-regression": (partial(Trial.regression, kind="mixture"), 0.15, 4),
    "classifier": (partial(Trial.classifier, by_class=False), 0.15, 2),
    "classifier-by": (partial(Trial.classifier, by_class=True), 0.15, 4),
    "synthetic": (Trial.synthetic, np.inf, 4),
}


def results_of(case, models, seeds):
    warnings.simplefilter("ignore")
    found = []
    for seed in seeds:
        trial = Trial(case, seed)
        for model in models:
            attempt, _, one_in = MODELS[model]
            if zlib.crc32(f"{case.name} {model}".encode()) // 64 % one_in:
                continue
            start = time.process_time()
            try:
                result = attempt(trial)
            except sl.InputError:
                result = np.nan, "refused"
            if result:
                seconds = time.process_time() - start
                found.append((model, case.family, case.name, seed, *result, seconds))
    return found
