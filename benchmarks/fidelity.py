"""How well a synthetic table stands in for a real one."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics

TARGETS = {
    "adult": "income",
    "wages": "realrinc",
    "stops": "personSearch",
    "loans": "interest_rate",
    "lending": "Class",
    "flights": "arr_delay",
}
# Identifiers, dates and their parts, which the measures and the peers do not take.
NOT_MODELLED = [
    "idNum",
    "date",
    "emp_title",
    "tailnum",
    "flight",
    "time_hour",
    "hour",
    "minute",
    "arrival_date",
]
CODES = 22  # ten deciles or twenty levels and the rest, and missing


def halves(frame):
    """Four fifths of the shuffled rows to learn from, and the rest to test on."""
    frame = frame.drop(columns=NOT_MODELLED, errors="ignore").sample(frac=1, random_state=0)
    seen = len(frame) * 4 // 5
    return frame[:seen].reset_index(drop=True), frame[seen:].reset_index(drop=True)


def _as_floats(cells):
    return cells.cat.codes.astype(float) if cells.dtype == "category" else cells


def _share(cells, values, signs):
    """Of the rows that in each column have the value, or lie on the given side of it."""
    met = (cells == values) | (signs * (cells - values) > 0) | (np.isnan(cells) & np.isnan(values))
    return met.all(axis=0).mean()


class Judge:
    def __init__(self, seen, unseen, target):
        self.seen, self.unseen, self.target = seen, unseen, target
        self.numbers = set(seen.select_dtypes("number"))

    def _codes(self, frame):
        columns = []
        for name, cells in self.seen.items():
            if name in self.numbers:
                deciles = cells.quantile(np.arange(1, 10) / 10, interpolation="lower").unique()
                codes = np.searchsorted(deciles, frame[name].to_numpy(float))
            else:
                codes = 1 + cells.value_counts().index[:20].get_indexer(frame[name])
            columns.append(np.where(frame[name].isna(), CODES - 1, codes))
        return np.column_stack(columns)

    def _for_trees(self, frame):
        def typed(name, cells):
            if name in self.numbers:
                return frame[name].to_numpy(float)
            levels = cells.value_counts().index[:250]
            return pd.Categorical.from_codes(levels.get_indexer(frame[name]), levels)

        return pd.DataFrame({name: typed(name, cells) for name, cells in self.seen.items()})

    def table_error(self, made, way):
        return float(np.mean(self.table_errors(made, way)))

    def table_errors(self, made, way):
        """The total variation between cross-tables of so many columns, over 200 at most."""
        both = self._codes(self.seen), self._codes(made)
        choices, errors = list(combinations(range(self.seen.shape[1]), way)), []
        for index in np.random.default_rng(0).permutation(len(choices))[:200]:
            cells = [np.ravel_multi_index(c[:, choices[index]].T, [CODES] * way) for c in both]
            real, fake = (np.bincount(own, minlength=CODES**way) / len(own) for own in cells)
            errors.append(np.abs(real - fake).sum() / 2)
        return np.array(errors)

    def utility(self, made):
        """Boosted trees learn the target from these rows: their AUC or R² on the unseen ones."""
        train, test = (self._for_trees(f.dropna(subset=self.target)) for f in (made, self.unseen))
        given, truth = train.pop(self.target), test.pop(self.target)
        if self.seen[self.target].nunique() > 2:
            trees = ensemble.HistGradientBoostingRegressor(random_state=0).fit(train, given)
            return trees.score(test, truth)
        positive = self.seen[self.target].dropna().iloc[0]
        trees = ensemble.HistGradientBoostingClassifier(random_state=0).fit(
            train, given == positive
        )
        return metrics.roc_auc_score(truth == positive, trees.predict_proba(test)[:, 1])

    def detection(self, made):
        """The AUC of boosted trees that try to tell these rows from unseen ones. 0.5 is best."""
        count = min(len(self.unseen), 10_000)
        rows = self._for_trees(pd.concat([made.sample(count, random_state=0), self.unseen[:count]]))
        is_real, held_out = np.arange(2 * count) >= count, np.arange(2 * count) % 3 == 0
        trees = ensemble.HistGradientBoostingClassifier(random_state=0)
        trees.fit(rows[~held_out], is_real[~held_out])
        return metrics.roc_auc_score(is_real[held_out], trees.predict_proba(rows[held_out])[:, 1])

    def lost_skill(self, made):
        """The R² that boosted trees lose by learning from these rows, over up to eight targets.

        A number is predicted by its rank, and a category by whether it has its commonest level.
        """
        varied = [n for n, own in self.seen.items() if own.value_counts(True).iloc[0] < 0.9]
        targets = np.random.default_rng(0).permutation(varied)[:8]
        return float(np.mean([self._skill(self.seen, n) - self._skill(made, n) for n in targets]))

    def _skill(self, frame, target):
        def parted(rows):
            rows = self._for_trees(rows.dropna(subset=target)[:40_000])
            cells = rows.pop(target)
            if target not in self.numbers:
                return rows, cells.cat.codes == 0
            return rows, np.searchsorted(np.sort(self.seen[target].dropna()), cells)

        (inputs, given), (held, truth) = parted(frame), parted(self.unseen)
        useful = inputs.columns[inputs.nunique() > 1]
        trees = ensemble.HistGradientBoostingRegressor(
            max_iter=60, learning_rate=0.15, early_stopping=False
        )
        return trees.fit(inputs[useful], given).score(held[useful], truth)

    def count_error(self, made):
        """The relative error that nine in ten counts stay within, under filters of four conditions.

        A filter takes its values from one real row, and must keep at least 0.2% of the rows.
        """
        rng, errors = np.random.default_rng(1), []
        real, fake = (
            self._for_trees(own).apply(_as_floats).to_numpy().T.copy() for own in (self.seen, made)
        )
        is_number = self.seen.columns.isin(self.numbers)
        while len(errors) < 400:
            columns, row = rng.choice(len(real), 4, replace=False), rng.integers(len(self.seen))
            signs = np.where(is_number[columns], rng.choice([-1, 1], 4), 0)[:, None]
            wanted, found = (
                _share(own[columns], real[columns, row, None], signs) for own in (real, fake)
            )
            errors += [abs(found / wanted - 1)] * bool(wanted >= 0.002)
        return float(np.quantile(errors, 0.9))

    def closeness(self, made):
        """The share of rows that are nearer to a seen row than to an unseen one. 0.5 is best."""
        rows, count = (
            self._codes(made[:1500]).astype(np.int8),
            min(len(self.seen), len(self.unseen)),
        )
        seen, unseen = (
            np.array([(row != codes).sum(axis=1).min() for row in rows])
            for codes in (
                self._codes(own[:count]).astype(np.int8) for own in (self.seen, self.unseen)
            )
        )
        return float(np.mean(np.sign(unseen - seen) + 1) / 2)
