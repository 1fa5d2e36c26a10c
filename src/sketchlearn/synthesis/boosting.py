"""Train boosted trees on a sketch's synthetic rows.

Those rows repeat the real ones' chance pattern, however many are drawn. So the trees are held to
what the real number of rows could support, and are judged as if trained on only so many.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model
from sketchlearn.models.prediction.blended_classifier import BlendedClassifier
from sketchlearn.models.prediction.boosted import BoostedClassifier, BoostedRegression, Ensemble
from sketchlearn.models.prediction.class_mixtures import natural_order
from sketchlearn.models.prediction.classifier_fitting import fit_classifier
from sketchlearn.models.prediction.regression import check_kind, fit_regression
from sketchlearn.models.verdict.fits import PredictorFit
from sketchlearn.models.verdict.predictors import remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.sketch import MISSING_GROUP
from sketchlearn.summaries.rules.value_pairs import as_coded
from sketchlearn.synthesis.synthesiser import Synthesiser
from sketchlearn.tables.batch import Batch, Coded, join
from sketchlearn.tables.schema import Schema

MOST_ROWS, MOST_WORK = 120_000, 600_000  # rows, and rows times scores, that are trained on
FEWEST_ROWS, FOR_EACH_ROW = 10_000, 10  # that are drawn, in all and for each real one
HELD_OUT = 0.15  # of them
LEAF_ROWS, ROUNDS = 20, 70  # real rows' worth in a leaf; and rounds of boosting
MANY_ROWS = 30_000  # real ones, which support twice the rounds
MOST_CLASSES = 200
UNSEEN = "The sketch may not hold the detail that would show its causes."


def fit_classifier_of_kind(
    subset: Subset, target: str | None, kind: str, components: int | None, rng: np.random.Generator
) -> BlendedClassifier | BoostedRegression | BoostedClassifier:
    if kind == "blend" or (kind == "auto" and not _has_hidden_levels(subset, target)):
        return fit_classifier(subset, target, components, rng)
    if components:
        raise InputError("trees have no Gaussians to count")
    return fit_trees(subset, target, True, rng)


def fit_regression_of_kind(
    subset: Subset, target: str, kind: str, alpha: float, rng: np.random.Generator
) -> Model:
    check_kind(kind, alpha)
    if kind == "trees":
        return fit_trees(subset, target, False, rng)
    return fit_regression(subset, target, kind, alpha, rng)


def _has_hidden_levels(subset: Subset, target: str | None) -> bool:
    """Whether an input has many rows in levels that only the tree tables tell apart."""
    profile = subset.sketches[0].profile
    names = [name for name in subset.schema.categories if name != target]
    if not profile.trees or target is None or len(subset.sketches) > 1:
        return False
    return any(profile.pairs_of(name).margin(name)[-2] > 0.2 * subset.weight for name in names)


def fit_trees(
    subset: Subset, target: str | None, classify: bool, rng: np.random.Generator
) -> BoostedRegression | BoostedClassifier:
    """Predict the column `target`, or else the groups."""
    schema = subset.schema.select(name for name in subset.schema.names if name != target)
    if not len(schema):
        raise InputError("a model needs at least one column beside the target")
    if not classify and target not in subset.sketches[0].columns:
        raise InputError(f"regression predicts a number, and {target} is not one; fit a classifier")
    rows, truth, drawn = _drawn(subset, schema, target, classify, rng)
    classes: tuple[str, ...] = ()
    if isinstance(truth, Coded):
        classes = tuple(sorted(truth.used().levels, key=natural_order))
        if not 1 < len(classes) <= MOST_CLASSES:
            raise InputError(f"trees tell 2 to {MOST_CLASSES} classes apart, not {len(classes):,}")
    real = _real_rows(subset, target)
    cells, truth = zip(schema.categories, rows.categories, strict=True), _numbered(truth, classes)
    inputs = Inputs(
        schema, None, {n: _in_order(own, truth, classify) for n, own in cells}, coded=True
    )
    training = _Training(inputs.vectors(rows), truth, len(classes), real)
    trees, judged = training.run()
    scores = training.scores(judged)
    if any(sketch.privacy for sketch in subset.sketches):
        # Trees also learn the noise. To see what that seems to gain, they are trained with as much
        # noise again, and then tried on the rows that have none of it.
        seed = int(rng.integers(2**63))
        noisier = replace(subset, sketches=tuple(s.jittered(1, seed) for s in subset.sketches))
        rows, other, _ = _drawn(noisier, schema, target, classify, rng)
        again = replace(training, vectors=inputs.vectors(rows), truth=_numbered(other, classes))
        misled = again.as_from_real_rows()
        scores -= np.maximum(again.scores(misled) - training.scores(misled), 0)
    explained, expected = scores.clip(-1).tolist()
    if not classes:  # the rows lack the far values that only one or two have
        moments = subset.select([str(target)]).moments
        explained *= min(truth.var() * moments.present[0] / (moments.squares[0] or 1), 1)
        quality = Quality("R²", explained, 0.0, "always guessing the mean")
    else:
        commonest = np.bincount(truth).max() / len(truth)
        quality = Quality("accuracy", expected, commonest, "always guessing the commonest class")
    fit = PredictorFit(subset=subset, explained=explained, from_tables=True)
    own = judge(fit, quality=replace(quality, remarks=remarks_on(explained, UNSEEN)))
    evidence = {k: v for k, v in drawn.evidence.items() if k not in ("disagreement", "limit")}
    reasons = tuple(dict.fromkeys(drawn.reasons + own.reasons))
    verdict = Verdict(reasons, evidence | own.evidence, drawn.checks + own.checks)
    if classes:
        return BoostedClassifier(inputs, verdict, classes, np.bincount(truth) / len(truth), trees)
    return BoostedRegression(inputs, verdict, str(target), trees)


def _real_rows(subset: Subset, target: str | None) -> float:
    present = sum(s.profile[target].present if target else s.weight for s in subset.sketches)
    return subset.effective_rows * present / subset.weight


def _numbered(truth: Array | Coded, classes: tuple[str, ...]) -> Array:
    if not isinstance(truth, Coded):
        return truth
    return truth.places({name: k for k, name in enumerate(classes)}, 0, 0)


def _drawn(
    subset: Subset, schema: Schema, target: str | None, classify: bool, rng: np.random.Generator
) -> tuple[Batch, Array | Coded, Verdict]:
    """Rows of the inputs that have a target, in a random order; that target; and their verdict."""
    count = int(np.clip(FOR_EACH_ROW * subset.rows, FEWEST_ROWS, MOST_ROWS))
    batches, truths, verdicts = [], list[Any](), []
    for sketch in subset.sketches:
        source = Synthesiser.of(sketch, rng)
        if target is None and not source.group_column:
            raise InputError(
                "trees need a --target, or a sketch made with --by whose groups are not tiny"
            )
        own = int(count * sketch.weight / subset.weight) + 1
        columns = join(list(source.batches(own, rng))).columns(source.output_schema)
        truth = columns[target or str(sketch.by)]
        if target is None:  # the rows without a group are a class too
            truth = Coded.of(MISSING_GROUP if name is None else name for name in truth.cells())
        elif classify and isinstance(column := sketch.profile[target], ContinuousProfile):
            coded, is_flag = (
                as_coded(columns, source.schema, target),
                column.column.form == "boolean",
            )
            values: Any = coded.levels
            truth = Coded(coded.codes, [str(bool(v) if is_flag else column.key(v)) for v in values])
        batches.append(Batch.of_columns(schema, columns))
        truths.append(truth)
        verdicts.append(source.verdict)
    truth = Coded.join(truths) if classify else np.concatenate(truths)
    present = truth.codes >= 0 if isinstance(truth, Coded) else ~np.isnan(truth)
    known = rng.permutation(np.flatnonzero(present))
    if len(known) < 100:
        raise InputError(f"{target} is missing in nearly every row")
    return join(batches).take(known), truth[known], min(verdicts, key=lambda own: own.good)


def _in_order(cells: Coded, truth: Array, classify: bool) -> list[str | None]:
    """A category's levels, so that a threshold can part them: by their likeliest class and its
    chance, or by their mean. A level that is not listed comes after the last."""
    slots, size = cells.codes + 1, len(cells.levels) + 1
    rows = np.bincount(slots, minlength=size)
    if classify and truth.max() > 1:
        width = truth.max() + 1
        table = np.bincount(slots * width + truth, minlength=size * width).reshape(size, width)
        scores = (table * width / table.sum(axis=0)).argmax(axis=1) + table.max(axis=1) / (rows + 1)
    else:
        scores = np.bincount(slots, truth, size) / or_one(rows)
    levels = [None, *cells.levels]
    return [levels[k] for k in np.argsort(scores, kind="stable") if rows[k]]


@dataclass(frozen=True)
class _Training:
    vectors: Array
    truth: Array
    classes: int  # 0 for a regression
    real: float  # the rows that these stand for

    @property
    def _held(self) -> int:
        return int(HELD_OUT * len(self.truth))

    @property
    def _most(self) -> int:
        affordable = MOST_WORK // max(self.classes, 1) + 10 * self.classes
        return min(len(self.truth) - self._held, affordable)

    def run(self) -> tuple[Ensemble, Any]:
        """The trees, and those to judge them by."""
        model = self._fitted(self._most)
        return Ensemble.of(model), model if self.real > self._most / 2 else self.as_from_real_rows()

    def as_from_real_rows(self) -> Any:
        return self._fitted(min(max(int(self.real), 20), self._most))

    def scores(self, model: Any) -> Array:
        """On the held-out rows: the share of the variance or the log-loss that a model explains,
        and its R² or accuracy."""
        vectors, truth = self.vectors[: self._held], self.truth[: self._held]
        if not self.classes:
            return np.full(2, model.score(vectors, truth))
        shares = np.bincount(self.truth) / len(self.truth)
        chances = np.zeros((len(truth), self.classes))
        chances[:, model.classes_] = model.predict_proba(vectors)
        loss = -np.log(chances[np.arange(len(truth)), truth].clip(1e-6)).mean()
        entropy = -shares @ np.log(or_one(shares))
        return np.array([1 - loss / (entropy or 1), np.mean(chances.argmax(axis=1) == truth)])

    def _fitted(self, count: int) -> Any:
        from sklearn import ensemble

        rows = np.arange(self._held, self._held + count)
        if self.classes:  # each must be among the rows
            rows = np.union1d(rows, np.unique(self.truth, return_index=True)[1])
        repeats = max(len(rows) / self.real, 1)
        kind = (
            ensemble.HistGradientBoostingClassifier
            if self.classes
            else ensemble.HistGradientBoostingRegressor
        )
        model = kind(
            max_iter=ROUNDS * (1 + (self.real > MANY_ROWS and self.classes < 10)),
            min_samples_leaf=int(min(LEAF_ROWS, self.real / 10) * repeats) + 1,
            l2_regularization=repeats,
            early_stopping=False,
            random_state=0,
        )
        # scikit-learn cannot bin a column that is all missing.
        vectors = np.where(np.isnan(self.vectors[rows]).all(axis=0), 0, self.vectors[rows])
        return model.fit(vectors, self.truth[rows])
