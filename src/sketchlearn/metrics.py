"""Distances between samples, sketches and models."""

from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array, Seed, as_rows, check_positive, generator
from sketchlearn.base.errors import InputError, need
from sketchlearn.sketching.sketch import Sketch

__all__ = ["mmd", "model_sketch", "sketch_mmd", "total_variation", "wasserstein"]
TRANSPORT_PAIRS = 10**8


def _two_samples(first: Any, second: Any) -> tuple[Array, Array]:
    a, b = as_rows(first, "the first sample"), as_rows(second, "the second sample")
    if a.shape[1] != b.shape[1]:
        raise InputError(f"the samples have {a.shape[1]} and {b.shape[1]} columns")
    return a, b


def mmd(first: Any, second: Any, bandwidth: float) -> float:
    """The exact maximum mean discrepancy (MMD) between two sets of rows.

    Parameters
    ----------
    first, second : array-like of shapes (n, d) and (k, d)
        The time grows with (n + k)².
    bandwidth : float
        The kernel is exp(−‖x − y‖² / (2 bandwidth²)).

    Returns
    -------
    float
        From 0, for the same rows, to √2.

    Examples
    --------
    >>> from sketchlearn import metrics
    >>> round(metrics.mmd([[0]], [[1]], bandwidth=1), 3)  # √(2 − 2 exp(−1/2))
    0.887
    """
    from scipy.spatial.distance import cdist

    a, b = _two_samples(first, second)
    rows = np.r_[a, b] / check_positive(bandwidth, "the bandwidth")
    signed = np.r_[np.full(len(a), 1 / len(a)), np.full(len(b), -1 / len(b))]
    tiles = np.array_split(np.arange(len(rows)), 1 + len(rows) ** 2 // 2**21)
    total = sum(
        signed[t] @ np.exp(-cdist(rows[t], rows, "sqeuclidean") / 2) @ signed for t in tiles
    )
    return float(np.sqrt(max(total, 0)))


def sketch_mmd(sketch: Sketch, other: Any) -> float:
    """The distance between a sketch's `values` and those of another sketch or of a model.

    It is the maximum mean discrepancy (MMD) under the kernel of the sketch's own features.

    Parameters
    ----------
    sketch : Sketch
    other : Sketch, estimator or tuple
        A sketch with the same plan, or a model as for `model_sketch`.

    Returns
    -------
    float

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"x": [0, 0, 0, 4]})
    >>> round(sl.metrics.sketch_mmd(sketch, ([0.75, 0.25], [[0], [4]])), 3)
    0.0
    >>> sl.metrics.sketch_mmd(sketch, sl.sketch({"x": [4, 4]}, like=sketch)) > 0.5
    True
    """
    if isinstance(other, Sketch):
        other = sketch.aligned(other, "compare")
    values = other.values if isinstance(other, Sketch) else model_sketch(sketch, other)
    return float(np.linalg.norm(sketch.values - values))


def model_sketch(like: Sketch, model: Any) -> Array:
    """The `values` that a sketch of infinitely many rows from a model would have.

    Parameters
    ----------
    like : Sketch
        The sketch whose encoder to use. Each component counts in the shell that holds its mean.
    model : estimator or tuple
        A fitted `KMeans` or `GaussianMixture`, (weights, means) for point masses, or
        (weights, means, covariances) for Gaussians.

    Returns
    -------
    ndarray of shape (like.size,)

    Examples
    --------
    >>> import numpy as np
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"x": [0, 0, 0, 4]})
    >>> values = sl.metrics.model_sketch(sketch, ([0.75, 0.25], [[0], [4]]))
    >>> np.allclose(values, sketch.values, atol=1e-3)
    True
    """
    encoder = like.encoder
    weights, means, covariances = _components(model, len(encoder.columns))
    shells = encoder.shells(np.abs((means - encoder.centre) / encoder.scale).max(axis=1))
    values: Any = 0
    for weight, mean, covariance, shell in zip(weights, means, covariances, shells, strict=True):
        features = encoder.features_in(int(shell))
        omega = features.projection.matrix
        table = encoder.in_table_units(omega)
        variances = np.maximum(np.sum(table @ covariance * table, axis=1), 0)
        phases = encoder.latent(mean[None]) @ omega.T
        values += weight * features.expected(phases, variances[None])[0]
    return values / np.sqrt(like.size)


def _components(model: Any, width: int) -> tuple[Array, Array, Array]:
    if hasattr(model, "cluster_centers_") and hasattr(model, "weights_"):
        model = model.weights_, model.cluster_centers_
    elif hasattr(model, "covariances_"):
        matrices = model.covariances_
        if model.covariance_type in ("diag", "spherical"):
            matrices = matrices.reshape(len(matrices), -1, 1) * np.eye(width)
        model = model.weights_, model.means_, matrices
    try:
        weights, means, *rest = (np.asarray(array, float) for array in model)
        covariances = np.broadcast_to(rest[0] if rest else 0.0, (len(weights), width, width))
        has_matrices = not rest or rest[0].ndim >= 2
        if means.shape != (len(weights), width) or not has_matrices or (weights < 0).any():
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(
            f"a model is a fitted KMeans or GaussianMixture, or K weights, K × {width} means and "
            f"perhaps K × {width} × {width} covariances"
        ) from None
    return weights / weights.sum(), means, covariances


def wasserstein(
    first: Any, second: Any, p: float = 2, first_weights: Any = None, second_weights: Any = None
) -> float:
    """The exact p-Wasserstein distance between two sets of rows. It needs the `metrics` extra.

    Parameters
    ----------
    first, second : array-like of shapes (n, d) and (k, d)
        n · k may be 100 million at most.
    p : float
        Moving mass costs the Euclidean distance to this power.
    first_weights, second_weights : array-like, optional
        One for each row. They are scaled to sum to 1, and are equal by default.

    Returns
    -------
    float

    Examples
    --------
    >>> from sketchlearn import metrics
    >>> round(metrics.wasserstein([[0], [1]], [[3], [4]]), 3)
    3.0
    """
    from scipy.spatial.distance import cdist

    a, b = _two_samples(first, second)
    if len(a) * len(b) > TRANSPORT_PAIRS:
        raise InputError(
            f"{len(a):,} × {len(b):,} rows is over {TRANSPORT_PAIRS:,} pairs; take a sample"
        )
    masses = _shares(first_weights, len(a)), _shares(second_weights, len(b))
    costs = cdist(a, b) ** check_positive(p, "p")
    transport = need("ot", "metrics", "the Wasserstein distance")
    return float(transport.emd2(*masses, costs, numItermax=10**9) ** (1 / p))


def _shares(weights: Any, count: int) -> Array:
    masses = np.ones(count) if weights is None else np.asarray(weights, float)
    if masses.shape != (count,) or not masses.min() >= 0 < masses.sum():
        raise InputError("weights must be one for each row, none negative and not all zero")
    return masses / masses.sum()


def total_variation(
    first: Any, second: Any, n_samples: int = 100_000, *, random_state: Seed = 0
) -> float:
    """The total variation distance between two mixtures, half of ∫|p − q|, by Monte Carlo.

    Parameters
    ----------
    first, second : GaussianMixture
        Fitted to the same columns, by this package or by scikit-learn.
    n_samples : int
        The number of points to draw. The error is about 0.3/√n_samples.
    random_state : int or Generator

    Returns
    -------
    float
        From 0, for the same density, to 1.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> from sketchlearn import metrics
    >>> p, q = GaussianMixture().fit([[-1], [1]]), GaussianMixture().fit([[0], [2]])
    >>> round(metrics.total_variation(p, q), 1)  # N(0, 1) against N(1, 1)
    0.4
    """
    from sketchlearn.points.gaussians import Gaussians

    if not all(hasattr(model, "covariances_") for model in (first, second)):
        raise InputError(
            "total variation needs two densities; between Diracs it is almost always 1"
        )
    mixtures = [Gaussians(*_components(model, first.means_.shape[1])) for model in (first, second)]
    rng = generator(random_state)
    rows = np.concatenate([mixture.sample(n_samples // 2 + 1, rng)[0] for mixture in mixtures])
    p, q = (mixture.log_density(rows) for mixture in mixtures)
    return float(np.mean(np.tanh(np.abs(p - q) / 2)))  # |p − q| / (p + q), under (p + q) / 2
