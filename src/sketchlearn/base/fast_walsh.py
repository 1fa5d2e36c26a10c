"""The fast Walsh–Hadamard transform, for compiled loops. `walsh.py` has the same in NumPy."""

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.base.vectors import LANES, Vector, hadamard, load, store


@inlined
def _four(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@compiled
def transform(source: Array, signs: Array, out: Array) -> None:
    """out = H (signs · source). `source` may be `out`.

    The arrays are all float32 or all float64, and the length is a power of two from LANES up.
    """
    size = len(signs)
    for i in range(0, size, LANES):
        store(out, i, hadamard(load(source, i) * load(signs, i)))
    step = LANES
    while 8 * step <= size:  # three levels at a time, in registers
        for start in range(0, size, 8 * step):
            for i in range(start, start + step, LANES):
                j = i + 4 * step
                low = _four(
                    load(out, i),
                    load(out, i + step),
                    load(out, i + 2 * step),
                    load(out, i + 3 * step),
                )
                high = _four(
                    load(out, j),
                    load(out, j + step),
                    load(out, j + 2 * step),
                    load(out, j + 3 * step),
                )
                for k in range(4):
                    store(out, i + k * step, low[k] + high[k])
                    store(out, j + k * step, low[k] - high[k])
        step *= 8
    while step < size:
        for start in range(0, size, 2 * step):
            for i in range(start, start + step, LANES):
                a, b = load(out, i), load(out, i + step)
                store(out, i, a + b)
                store(out, i + step, a - b)
        step *= 2
