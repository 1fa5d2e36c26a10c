"""The loop that fills missing cells. NumPy would copy a matrix for each row."""

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled


@compiled
def fill(
    offsets: Array,
    slopes: Array,
    places: Array,
    rows: Array,
    patterns: Array,
    pattern_of: Array,
    matrices: Array,
) -> None:
    """Set some rows' missing cells to minus their pattern's matrix times their slopes there.

    `offsets` is columns × rows. `slopes` has only the columns with gaps, at their `places`.
    """
    for k, row in enumerate(rows):
        columns, matrix = patterns[pattern_of[k]], matrices[pattern_of[k]]
        for i, column in enumerate(columns):
            total = 0.0
            for j in range(len(columns)):
                total += matrix[i, j] * slopes[places[columns[j]], row]
            offsets[column, row] = -total
