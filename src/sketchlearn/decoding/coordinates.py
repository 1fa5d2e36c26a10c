"""An affine map between a table's rows and the coordinates that some step works in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A point stands for the row `centre + (point @ axes) * scale`.

    `axes` is coordinates × columns. Without it, each column is only shifted and scaled.
    """

    centre: Array
    scale: Array
    axes: Array | None = None

    @property
    def dimension(self) -> int:
        return len(self.scale if self.axes is None else self.axes)

    @cached_property
    def matrix(self) -> Array:
        """How far each column moves for one step along each coordinate."""
        return np.diag(self.scale) if self.axes is None else self.axes * self.scale

    @cached_property
    def _inverse_axes(self) -> Array | None:
        return None if self.axes is None else np.linalg.pinv(self.axes)

    def to_rows(self, points: Array) -> Array:
        return self.centre + (points if self.axes is None else points @ self.axes) * self.scale

    def from_rows(self, rows: Array) -> Array:
        """The point that comes nearest to each row."""
        return self.from_offsets(rows - self.centre)

    def from_offsets(self, offsets: Array) -> Array:
        """The same for differences between rows, to which the centre does not apply."""
        scaled = offsets / or_one(self.scale)
        return scaled if self._inverse_axes is None else scaled @ self._inverse_axes

    def frequencies(self, table_frequencies: Array) -> Array:
        """Frequencies whose phases change between points as the given ones' do between rows."""
        scaled = table_frequencies * self.scale
        return scaled if self.axes is None else scaled @ self.axes.T

    def select(self, indices: Array) -> "Coordinates":
        """The map from the same points to some of the columns."""
        axes = np.eye(self.dimension) if self.axes is None else self.axes
        return Coordinates(self.centre[indices], self.scale[indices], axes[:, indices])
