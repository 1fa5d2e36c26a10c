"""Structured projections, in O(m log d) time and O(m) storage."""

from functools import cached_property

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, Seed, frozen, generator
from sketchlearn.base.walsh import walsh_hadamard
from sketchlearn.features.projections import Projection, Summer


def padded_width(width: int) -> int:
    """A power of two. At least 16, since a smaller block has few distinct rows."""
    return max(16, 1 << (width - 1).bit_length())


class Hadamard(Projection):
    """A fast structured projection, in O(m log d) time for each row. Make one with `draw`.

    It stacks blocks H D₃ H D₂ H D₁, where H is the Hadamard matrix and each D is a diagonal matrix
    of signs. Each row of the stack is then multiplied by a gain.

    Parameters
    ----------
    width : int
        The number of columns, d.
    signs : ndarray of shape (n_blocks, 3, padded_width)
        The diagonals. The padded width is d rounded up to a power of two, and at least 16.
    gains : ndarray of shape (m,)

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import features
    >>> W = features.Hadamard.draw(16, radii=np.array([1.0, 2.0, 3.0]))
    >>> np.linalg.norm(W.matrix, axis=1).round(2)
    array([1., 2., 3.])
    """

    def __init__(self, width: int, signs: Array, gains: Array) -> None:
        self.width = limits.check_count(width, "the width", limits.COLUMNS)
        self.count = limits.check_count(len(gains), "the number of features", limits.SIZE)
        self.signs, self.gains = frozen(signs, np.int8), frozen(gains)

    @classmethod
    def draw(cls, width: int, radii: Array, random_state: Seed = 0) -> "Hadamard":
        """Rows in random directions, with the given root mean square lengths."""
        size = padded_width(limits.check_count(width, "the width", limits.COLUMNS))
        signs = generator(random_state).choice([-1, 1], (-(-len(radii) // size), 3, size))
        return cls(width, signs, np.asarray(radii) / (size * np.sqrt(width)))

    def __call__(self, rows: Array) -> Array:
        blocks = np.pad(rows, ((0, 0), (0, self.signs.shape[2] - self.width)))[:, None]
        for turn in range(3):
            blocks = walsh_hadamard(blocks * self.signs[:, turn])
        return blocks.reshape(len(rows), -1)[:, : self.count] * self.gains

    @property
    def lengths(self) -> Array:
        """Exact if the width is a power of two, and otherwise right on average."""
        return np.abs(self.gains) * self.signs.shape[2] * np.sqrt(self.width)

    def adjoint(self, values: Array) -> Array:
        count, _, size = self.signs.shape
        blocks = np.pad(values * self.gains, ((0, 0), (0, count * size - self.count)))
        blocks = blocks.reshape(len(values), count, size)
        for turn in (2, 1, 0):
            blocks = walsh_hadamard(blocks) * self.signs[:, turn]
        return blocks.sum(axis=1)[:, : self.width]

    @cached_property
    def matrix(self) -> Array:
        limits.check_bytes(8 * self.count * self.width, "the frequencies", "use fewer features")
        units = (np.eye(min(64, self.width - k), self.width, k) for k in range(0, self.width, 64))
        return frozen(np.concatenate([self(unit) for unit in units]).T)

    def arrays(self) -> dict[str, Array]:
        return {"signs": self.signs, "gains": self.gains}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "Hadamard":
        gains, size = shaped(arrays["gains"], None), padded_width(width)
        signs = shaped(arrays["signs"], -(-len(gains) // size), 3, size, kinds="i")
        require((np.abs(signs) == 1).all())
        return cls(width, signs, gains)

    def fourier_kernel(self, octaves: int) -> Summer:
        from sketchlearn.features.hadamard_kernel import HadamardKernel

        return HadamardKernel(self.signs, self.gains, octaves, self)
