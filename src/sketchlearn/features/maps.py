"""Feature maps: a nonlinearity on top of any projection."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, shaped
from sketchlearn.base.arrays import Array, Seed, frozen, generator
from sketchlearn.base.errors import InputError
from sketchlearn.features.hadamard import Hadamard
from sketchlearn.features.optical import Optical
from sketchlearn.features.projections import Dense, Projection, Summer
from sketchlearn.features.reference import with_octaves


class FeatureMap(ABC):
    """The base class of feature maps, Φ(x) = ρ(Wx)/√m. A subclass gives ρ as `activate`.

    Call one on an n × d array to get the n × m features. Pass one to `sketchlearn.sketch` as
    `features=`, and the sketch's `values` are the mean of Φ over the rows.

    Parameters
    ----------
    projection : Projection or array-like of shape (m, d)
        W.

    Attributes
    ----------
    size : int
        The number of features, m.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import features
    >>> class Absolute(features.FeatureMap):
    ...     def activate(self, projected):
    ...         return np.abs(projected)
    >>> Absolute(np.eye(4))([[2, -4, 6, -8]])
    array([[1., 2., 3., 4.]])
    """

    octaves = 1

    def __init__(self, projection: Projection | Array) -> None:
        self.projection = projection if isinstance(projection, Projection) else Dense(projection)

    @property
    def size(self) -> int:
        return self.projection.count * self.octaves

    @abstractmethod
    def activate(self, projected: Array) -> Array:
        """The nonlinearity ρ."""

    def __call__(self, rows: Any) -> Array:
        """Φ of each row, in float64."""
        return self.activate(self.projection(np.asarray(rows, np.float64))) / np.sqrt(self.size)

    def expected(self, projected: Array, variances: Array) -> Array:
        """The mean of ρ(Wx), for Gaussians whose Wx has these means and variances."""
        if variances.any():
            raise InputError(f"{self!r} has no closed form for a Gaussian; sketch a sample of it")
        return self.activate(projected)

    def summer(self) -> Summer:
        """A function that sums ρ(W row) over rows, and may be called from several threads."""
        step = max((1 << 17) // self.size, 8)

        def summed(rows: Array, weights: Array | None) -> Array:
            weights = np.ones(len(rows)) if weights is None else weights
            tiles = (slice(start, start + step) for start in range(0, len(rows), step))
            total: Any = sum(weights[t] @ self.activate(self.projection(rows[t])) for t in tiles)
            if not np.isfinite(total).all():
                raise InputError(f"{self!r} gave a value that is not finite")
            return total

        return summed

    def cuda_summer(self) -> Summer:
        raise InputError(f"--device cuda computes Fourier features, not {self!r}")

    def describe(self) -> dict[str, Any]:
        """With `arrays`, all that a file needs to rebuild the map."""
        return {
            "nonlinearity": type(self).__name__,
            "projection": type(self.projection).__name__,
            "width": self.projection.width,
            "octaves": self.octaves,
        }

    def arrays(self) -> dict[str, Array]:
        return self.projection.arrays()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.projection!r})"


class Fourier(FeatureMap):
    """Random Fourier features, exp(−iWx)/√m.

    Parameters
    ----------
    projection : Projection or array-like of shape (n_frequencies, d)
        W, whose rows are the frequencies.
    octaves : {1, 2, 4}
        With 2, the features of 2W follow those of W. With 4, so do those of 4W and 8W. They cost
        little to compute, and m is `octaves` times the number of frequencies.

    References
    ----------
    Rahimi and Recht, "Random Features for Large-Scale Kernel Machines".

    Examples
    --------
    The inner product of two rows' features is near their kernel, which here is exp(−1/2):

    >>> import numpy as np
    >>> from sketchlearn import features
    >>> a, b = features.Fourier(features.gaussian(2, 20_000, 1.0))([[0, 0], [1, 0]])
    >>> round(float(np.vdot(a, b).real), 1)
    0.6
    """

    def __init__(self, projection: Projection | Array, octaves: int = 1) -> None:
        super().__init__(projection)
        if octaves not in (1, 2, 4):
            raise InputError(f"octaves must be 1, 2 or 4, not {octaves!r}")
        self.octaves = int(octaves)
        limits.check_count(self.size, "the size", limits.SIZE)

    def activate(self, projected: Array) -> Array:
        return np.exp(-1j * with_octaves(projected.T, self.octaves).T)

    def expected(self, projected: Array, variances: Array) -> Array:
        deviations = with_octaves(np.sqrt(variances).T, self.octaves).T
        return self.activate(projected) * np.exp(-0.5 * deviations**2)

    def summer(self) -> Summer:
        return self.projection.fourier_kernel(self.octaves) or super().summer()

    def cuda_summer(self) -> Summer:
        from sketchlearn.features.cuda_kernel import CudaKernel

        if isinstance(self.projection, Optical):
            return super().cuda_summer()
        return CudaKernel(self.projection.matrix, self.octaves)


class Quantised(FeatureMap):
    """One-bit features, sign(cos(Wx + dither))/√m.

    Parameters
    ----------
    projection : Projection or array-like of shape (m, d)
        W.
    dither : array-like of shape (m,), optional
        The phase that is added to each feature. By default, it is uniform from 0 to 2π.
    random_state : int or Generator
        Seeds the default dither.

    References
    ----------
    Schellekens and Jacques, "Quantized Compressive K-Means", arXiv:1804.10109.

    Examples
    --------
    >>> from sketchlearn import features
    >>> features.Quantised([[1], [2], [3], [5]], dither=[0, 0, 0, 0])([[1]])
    array([[ 0.5, -0.5, -0.5,  0.5]])
    """

    def __init__(
        self, projection: Projection | Array, dither: Any = None, random_state: Seed = 0
    ) -> None:
        super().__init__(projection)
        if dither is None:
            dither = generator(random_state).uniform(0, 2 * np.pi, self.size)
        if np.shape(dither) != (self.size,) or not np.isfinite(dither).all():
            raise InputError(f"the dither must be {self.size} finite numbers, one for each feature")
        self.dither = frozen(dither)

    def activate(self, projected: Array) -> Array:
        turns = (projected + self.dither) / (2 * np.pi)
        return np.copysign(1.0, 0.25 - np.abs(turns - np.rint(turns)))

    def expected(self, projected: Array, variances: Array) -> Array:
        from scipy.special import ndtr

        phases = (projected + self.dither + np.pi) % (2 * np.pi) - np.pi
        spread = np.sqrt(np.clip(variances, 1e-300, 36))  # a wider one averages to under 1e-7
        inside = sum(
            ndtr((peak + np.pi / 2 - phases) / spread) - ndtr((peak - np.pi / 2 - phases) / spread)
            for peak in 2 * np.pi * np.arange(-6, 7)
        )
        return 2 * np.asarray(inside) - 1

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"dither": self.dither}


class Quadratic(FeatureMap):
    """Quadratic features, (Wx)²/√m, which measure the second moments.

    `sketchlearn.PCA` needs about 6 · rank · d of them.

    Parameters
    ----------
    projection : Projection or array-like of shape (m, d)
        W.

    Examples
    --------
    >>> from sketchlearn import features
    >>> features.Quadratic([[1, 1]])([[1, 2], [3, 1]]).ravel()
    array([ 9., 16.])
    """

    def activate(self, projected: Array) -> Array:
        return projected**2

    def expected(self, projected: Array, variances: Array) -> Array:
        return projected**2 + variances


class Custom(FeatureMap):
    """Features ρ(Wx)/√m, for a nonlinearity ρ of your own.

    A file never holds the function. It keeps the function's values at a few points, to check that
    two sketches used the same one.

    Parameters
    ----------
    projection : Projection or array-like of shape (m, d)
        W.
    function : callable
        ρ, from an n × m array of projections to an n × m array of features.

    Examples
    --------
    >>> import numpy as np
    >>> import sketchlearn as sl
    >>> rectified = sl.features.Custom([[1, -1]], lambda t: np.maximum(t, 0))
    >>> sl.sketch(np.array([[5.0, 1.0], [1.0, 5.0]]), features=rectified).values.real
    array([2.])
    """

    def __init__(self, projection: Projection | Array, function: Callable[[Array], Array]) -> None:
        super().__init__(projection)
        self.function: Callable[[Array], Array] | None = function
        probe = np.outer([-7.3, -0.9, 0.2, 1.1, 31.7], 1 + np.arange(self.size) / self.size)
        with np.errstate(all="ignore"):
            values = np.asarray(function(probe))
        if values.shape != probe.shape:
            raise InputError(f"the function must keep its argument's shape, {probe.shape}")
        self.signature = frozen(np.nan_to_num(values.astype(np.complex64)), np.complex64)

    def activate(self, projected: Array) -> Array:
        if self.function is None:
            raise InputError(
                "a file never holds the function of a Custom map; pass the map as features= "
                "in place of like="
            )
        return self.function(projected)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"signature": self.signature}


def rebuild(description: dict[str, Any], arrays: Arrays) -> FeatureMap:
    """The feature map that a file describes."""
    kinds: dict[str, type[Projection]] = {"Dense": Dense, "Hadamard": Hadamard, "Optical": Optical}
    projection = kinds[description["projection"]].from_arrays(arrays, description["width"])
    match description["nonlinearity"]:
        case "Fourier":
            return Fourier(projection, description["octaves"])
        case "Quantised":
            return Quantised(projection, arrays["dither"])
        case "Quadratic":
            return Quadratic(projection)
        case "Custom":
            custom = Custom(projection, np.zeros_like)
            custom.function = None
            custom.signature = shaped(arrays["signature"], 5, None, kinds="c")
            return custom
    raise ValueError("an unknown nonlinearity")
