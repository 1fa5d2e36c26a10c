"""Bounds on a decoder's error. They use only certified constants, and are infinite without one."""

import math
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.guarantees.figures import UPPER, Figure
from sketchlearn.guarantees.isometry import dense, lower_rip_constant, rip_constant
from sketchlearn.sensing.problem import check_noise


def _tail(A: Array, x: Any, sparsity: int) -> Array:
    """x less its largest entries."""
    tail = np.array(x) * 1.0
    if tail.shape != A.shape[1:] or not np.isfinite(tail).all():
        raise InputError(f"x must be {A.shape[1]} finite numbers, one for each column of A")
    tail[np.argsort(-np.abs(tail))[: limits.check_count(sparsity, "the sparsity", len(tail))]] = 0
    return tail


def instance_optimality_bound(A: Any, x: Any, sparsity: int, noise: float = 0.0) -> Figure:
    """Bound the error ‖x − x̂‖ of the ideal sparse decoder.

    That decoder returns the sparse x̂ whose measurements are nearest to y = Ax + e. The bound is
    ‖t‖ + 2C(‖At‖ + noise), where the tail t is x without its largest entries, and C is the
    `lower_rip_constant` at twice the sparsity.

    Parameters
    ----------
    A : array-like or linear operator of shape (m, d)
    x : array-like of shape (d,)
        The true signal, which need not be sparse.
    sparsity : int
        The number of nonzeros in x̂.
    noise : float
        A bound on ‖e‖.

    Returns
    -------
    Figure
        An upper bound. It is infinite if no finite C can be proved.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import guarantees
    >>> round(guarantees.instance_optimality_bound(np.eye(3), [5, 0, 0], 1, noise=0.1), 3)
    0.2
    """
    A = dense(A)
    tail = _tail(A, x, sparsity)
    constant = lower_rip_constant(A, min(2 * sparsity, A.shape[1])).upper
    if constant == math.inf:
        return Figure(math.inf, UPPER, "no lower-RIP constant could be certified")
    bound = np.linalg.norm(tail) + 2 * constant * (np.linalg.norm(A @ tail) + check_noise(noise))
    return Figure(bound, UPPER, f"a lower-RIP constant of at most {constant:.4g}")


def basis_pursuit_bound(A: Any, x: Any, sparsity: int, noise: float = 0.0) -> Figure:
    """Bound the error ‖x − x̂‖ of `sensing.basis_pursuit(A, y, noise)`.

    The bound is C₁‖t‖₁/√s + C₂·noise, where the tail t is x without its s largest entries. The
    constants are those of the robust null space property, as in Foucart and Rauhut.

    Parameters
    ----------
    A, x, noise
        As for `instance_optimality_bound`.
    sparsity : int
        s.

    Returns
    -------
    Figure
        An upper bound. It is infinite unless the `rip_constant` at 2s is proved to be under 4/√41.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import guarantees
    >>> round(guarantees.basis_pursuit_bound(np.eye(3), [5, 0, 0], 1, noise=0.1), 3)
    0.6
    """
    A = dense(A)
    tail, delta = _tail(A, x, sparsity), rip_constant(A, min(2 * sparsity, A.shape[1])).upper
    if delta >= 4 / math.sqrt(41):
        return Figure(
            math.inf, UPPER, f"the RIP constant may be {delta:.4g}, and must be under 0.6247"
        )
    margin = math.sqrt(1 - delta**2) - delta / 4
    rho, tau = delta / margin, math.sqrt(1 + delta) / margin
    first, second = 2 * (1 + rho) ** 2 / (1 - rho), 2 * (3 + rho) * tau / (1 - rho)
    bound = first * np.abs(tail).sum() / math.sqrt(sparsity) + second * check_noise(noise)
    return Figure(bound, UPPER, f"a RIP constant of at most {delta:.4g}")
