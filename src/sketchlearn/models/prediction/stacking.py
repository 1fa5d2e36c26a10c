"""Stacking: choose the weights of a classifier's linear, additive and mixture parts.

The weights minimise the log-loss on decoded rows that the parts were not fitted to. The same rows
then give the verdict on the blend.
"""

from typing import NamedTuple

import numpy as np
import scipy  # its slow parts load only when used, so k-means does not wait for them

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.blended_classifier import PARTS
from sketchlearn.models.prediction.labelled_rows import Labelled
from sketchlearn.models.prediction.shrinkage import log_loss
from sketchlearn.models.prediction.terms import Terms
from sketchlearn.models.verdict.fits import ClassifierFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_FEATURES, UNSEEN_BY_PAIRS, remarks_on
from sketchlearn.models.verdict.verdict import Quality

LEAST_WEIGHT = 0.02  # of a part that is kept
PSEUDO_ROWS = 4  # added to the expected accuracy, as by Agresti and Coull, since few prove little
DECISIVE_SHARE = 0.25  # the mixtures' share in the blend, from which their own verdict counts
EXCESS_PENALTY = 5  # on the square of whatever the weights add up to beyond 1
WEIGHT_STEPS = 40  # of L-BFGS, for the weights and the intercepts together
INTERCEPT_STEPS = 10  # of L-BFGS, for the intercepts alone once the weights are fixed


class Scores(NamedTuple):
    """One part's scores for both decodings, and for the second as if each row were new."""

    first: Array
    second: Array
    held_out: Array


def stacking_weights(
    parts: dict[str, Scores],
    decoded: Labelled,
    priors: Array,
    penalties: dict[str, float],
    mixture_odds: float,
) -> tuple[dict[str, float], Array]:
    """The weights, with a sum of about 1 at most, and the intercepts that predict new rows best.

    The mixtures' share of the weight then has its odds multiplied by `mixture_odds`, and the
    intercepts are fitted again.
    """
    blend, size, shares = dict.fromkeys(PARTS, 0.0), len(parts), decoded.shares
    if not parts:
        return blend, np.log(priors)
    scores = np.array([part.held_out for part in parts.values()])
    ridge = np.array([penalties[name] for name in parts])
    units = 1 / np.sqrt(priors)  # of the intercepts, in which their curvatures are alike

    def objective(x: Array) -> tuple[float, Array]:
        blended = np.tensordot(x[:size], scores, 1) + np.log(priors) + units * x[size:]
        loss, gradient = log_loss(blended, decoded.labels, shares)
        excess = max(x[:size].sum() - 1, 0)
        by_weight = np.tensordot(scores, gradient, 2) + 2 * EXCESS_PENALTY * excess
        loss += EXCESS_PENALTY * excess**2 + ridge @ x[:size] ** 2
        return loss, np.r_[by_weight + 2 * ridge * x[:size], units * gradient.sum(axis=0)]

    start = np.r_[np.full(size, 1 / size), np.zeros(len(priors))]
    bounds = [(0, 1)] * size + [(None, None)] * len(priors)
    found = scipy.optimize.minimize(
        objective, start, jac=True, bounds=bounds, options={"maxiter": WEIGHT_STEPS}
    ).x
    if "mixture" in parts and found[:size].any():
        raised = found[:size] * [mixture_odds if name == "mixture" else 1 for name in parts]
        bounds[:size] = [(weight, weight) for weight in raised * found[:size].sum() / raised.sum()]
        found = scipy.optimize.minimize(
            objective, found, jac=True, bounds=bounds, options={"maxiter": INTERCEPT_STEPS}
        ).x
    blend |= {name: float(w) for name, w in zip(parts, found, strict=False) if w >= LEAST_WEIGHT}
    return blend, np.log(priors) + units * found[size:]


def measure_blend(
    subset: Subset,
    source: RowSource,
    terms: Terms,
    columns: dict[str, Array],
    scores: Scores,
    first: Labelled,
    second: Labelled,
    count: float,
) -> tuple[ClassifierFit, Quality]:
    """What the verdict needs of the blend's `scores`. `columns` are the second decoding's."""
    labels, shares = second.labels, second.shares
    priors = np.bincount(labels, shares)
    entropy = float(scipy.special.entr(priors).sum())
    own = log_loss(scores.first, first.labels, first.shares)[0]
    other, residuals = log_loss(scores.second, labels, shares)
    new = log_loss(scores.held_out, labels, shares)[0]
    # The rows have the sketch's exact counts by class and bin, so the residuals of a bin add up to
    # the model's error in those counts. A count from n real rows is itself off by about √n, and
    # that much is not held against the model.
    misfits = [0.0]
    for name, term in terms.items():
        bins = term.bins(columns[name])
        errors = np.array([np.bincount(bins, r, len(term.shares)) for r in residuals.T])
        chance = np.sqrt(np.outer(priors, term.shares) / count)
        misfits.append(float(np.maximum(np.abs(errors) - chance, 0).sum() / 2))
    right = count * min(float(shares @ (scores.held_out.argmax(axis=1) == labels)), 1.0)
    accuracy = (right + PSEUDO_ROWS / len(priors)) / (count + PSEUDO_ROWS)
    explained = 1 - new / entropy if len(priors) > 1 else 1.0
    unseen = UNSEEN_BY_PAIRS if second.values is None else UNSEEN_BY_FEATURES
    drifted = subset.crowded
    stake = 1 - explained if drifted else 0.0
    if drifted and second.values is not None and set(drifted) <= set(subset.schema.numbers):
        places = [subset.schema.numbers.index(name) for name in drifted]
        gain = _gain_from_variances(second.values[:, places], second)
        stake = min(stake, gain / max(entropy, 1e-9))
    fit = ClassifierFit(
        subset=subset,
        source=source,
        from_tables=True,
        disagreement=(other - own) / max(entropy, 1e-9),
        crowded_stake=stake,
        explained=explained,
        misplaced=max(misfits),
    )
    baseline = "always guessing the commonest class"
    return fit, Quality("accuracy", accuracy, priors.max(), baseline, remarks_on(explained, unseen))


def _gain_from_variances(values: Array, decoded: Labelled) -> float:
    """The log-loss that these numbers could save beyond the linear part, which has their exact
    means. It shows in how their variances differ between the classes."""
    priors = np.bincount(decoded.labels, decoded.shares)
    within = (decoded.labels == np.arange(len(priors))[:, None]) * decoded.shares / priors[:, None]
    squares = (values - (within @ values)[decoded.labels]) ** 2
    ratios = within @ squares / or_one(decoded.shares @ squares)
    return float(-priors @ np.log(ratios.clip(1e-6)).sum(axis=1) / 2)


def rests_on(blended: Scores, part: Scores, weight: float, decoded: Labelled) -> bool:
    """Whether a part has a large share of the weight, or of the log-loss that the blend saves."""
    entropy = scipy.special.entr(np.bincount(decoded.labels, decoded.shares)).sum()
    loss, without = (
        log_loss(blended.held_out - share * part.held_out, decoded.labels, decoded.shares)[0]
        for share in (0, weight)
    )
    return bool(weight >= DECISIVE_SHARE or without - loss > DECISIVE_SHARE * abs(entropy - loss))
