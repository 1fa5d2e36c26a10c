"""Checks of a model against another decoding of the same sketch.

Where the sketch pins a model down, the best model for one replicate is as good on the other. Where
it does not, each fills the gaps in its own way. How much worse they do on each other's replicate
is their *disagreement*.
"""

from sketchlearn.models.verdict.fits import ClustersFit, Fit, KMeansFit, MomentsFit
from sketchlearn.models.verdict.remedies import NOISE_REMEDY, remedy
from sketchlearn.models.verdict.verdict import Check

CONFIRMED = 0.04  # the squared Hellinger distance within which points match the pair tables


def disagreement(fit: Fit, limit: float) -> Check | None:
    """As a share of the cost, the gain in log-likelihood, the log-loss or the variance."""
    if fit.disagreement is None:
        return None
    # With more unknowns than features, both replicates are the same blur, and agree too easily.
    # Noisy replicates differ by about the model's error in any case.
    limit /= 1 if fit.is_noisy else max(fit.load, 1) ** 0.5
    reason = f"two decodings of the sketch disagree by {fit.disagreement:.1%} (limit {limit:.1%})"
    return Check("disagreement", fit.disagreement, limit, reason, remedy(fit))


def unconfirmed_disagreement(fit: KMeansFit, limit: float) -> Check | None:
    """The same with less leeway, unless the pair tables bear out the points of a density."""
    confirmed = fit.points.misfit is not None and fit.points.misfit <= CONFIRMED
    return None if confirmed or fit.is_noisy else disagreement(fit, limit)


def moved_by_noise(fit: MomentsFit, limit: float) -> Check | None:
    """The disagreement between fits to two replicates of noisy moments, over the variance."""
    if fit.disagreement is None:
        return None
    reason = f"noise moves the model by {fit.disagreement:.1%} of the variance (limit {limit:.0%})"
    return Check("disagreement", fit.disagreement, limit, reason, NOISE_REMEDY)


def regret(fit: ClustersFit, limit: float) -> Check | None:
    """As a share of the k-means cost or, for a mixture, in log-likelihood for each column."""
    if fit.regret is None:
        return None
    reason = f"this decoder falls {fit.regret:.0%} short of the default decoder's density"
    return Check("regret", fit.regret, limit, reason)
