"""The verdict on synthetic rows, from what the sketch knows exactly."""

import numpy as np

from sketchlearn.base.arrays import or_one
from sketchlearn.base.errors import listing
from sketchlearn.models.verdict import DRIFT_REMEDY, Verdict, noise_reasons
from sketchlearn.synthesis.sources import PairsSource

PAIR_LIMIT = 0.05  # the mean total variation between the pair tables and those decoded
CORRELATION_LIMIT = 0.1  # the root mean square error in the numbers' correlations, beyond noise
TRIAL_ROWS = 10_000  # drawn to measure the correlations, each to about 0.01
NOISE_DEVIATIONS = 3  # standard errors of a correlation that are put down to sampling noise


def judge_rows(source: PairsSource, rng: np.random.Generator) -> Verdict:
    sketch, reasons = source.sketch, []
    pair_error, correlation_error = source.bins.pair_error(), _correlation_error(source, rng)
    if pair_error > PAIR_LIMIT:
        reasons.append(
            f"the rows miss the pair tables by {pair_error:.1%} (limit {PAIR_LIMIT:.0%}); fewer "
            "columns would be easier to match"
        )
    reasons += noise_reasons(sketch)
    if correlation_error > CORRELATION_LIMIT:
        reasons.append(
            f"correlations are off by {correlation_error:.2f} (limit {CORRELATION_LIMIT})"
        )
    if drifted := [name for name in source.schema.names if sketch.profile.is_crowded(name)]:
        reasons.append(f"the pair tables no longer resolve {listing(drifted)}: {DRIFT_REMEDY}")
    evidence = {"pair_error": pair_error, "correlation_error": correlation_error}
    return Verdict(tuple(reasons), evidence)


def _correlation_error(source: PairsSource, rng: np.random.Generator) -> float:
    """Against the sketch's own. Each is first allowed the sampling noise of its few rows."""
    if len(source.schema.numbers) < 2 or source.sketch.privacy:  # which knows them only roughly
        return 0.0
    moments, rows = source.sketch.moments, source.draw(TRIAL_ROWS, rng).numbers
    scores = np.nan_to_num((rows - moments.mean) / or_one(np.sqrt(moments.variance)))
    found, wanted = (_correlations(c) for c in (np.cov(scores.T), moments.covariance))
    gaps = np.abs(found - wanted)[np.triu_indices(len(found), 1)]
    return float(
        np.sqrt(np.mean(np.maximum(gaps - NOISE_DEVIATIONS / moments.effective_rows**0.5, 0) ** 2))
    )


def _correlations(covariance: np.ndarray) -> np.ndarray:
    spread = or_one(np.sqrt(np.maximum(covariance.diagonal(), 0)))
    return covariance / np.outer(spread, spread)
