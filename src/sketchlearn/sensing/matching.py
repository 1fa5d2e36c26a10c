"""Block matching, and the Wiener filter of each group of similar blocks.

Images are laid out as in sliding.py. A block is named by the flat index of its corner.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.base.vectors import LANES, load, splat, store
from sketchlearn.sensing.sliding import SPARE

SIDE = 6
AREA = SIDE * SIDE  # like GROUP, a multiple of the four columns that `_add_rows` takes at once
GROUP = 32  # blocks that are filtered together
STEP = 4  # pixels between the blocks that each gather a group
REACH = 16  # pixels, each way, within which similar blocks are sought
_SAFE_DIAGONAL = np.float32(1 + 1e-5)  # keeps a covariance positive in single precision


@inlined
def _measure_distances(image: Array, own: int, start: int, out: Array, to: int) -> None:
    """Squared distances from one block to a vector of neighbouring ones."""
    width, total = image.shape[1], splat(np.float32(0))
    for i in range(SIDE):
        line = splat(np.float32(0))
        for j in range(SIDE):
            at = i * width + j
            gap = load(image, start + at) - splat(image.flat[np.uintp(own + at)])
            line = line + gap * gap
        total = total + line
    store(out, to, total)


@compiled
def match_blocks(image: Array) -> Array:
    """For the block at every STEP-th row and column, the GROUP most like it, itself first."""
    height, width = image.shape
    down, across = height - SIDE + 1, width - SPARE
    groups = np.empty((-(-down // STEP), -(-across // STEP), GROUP), np.int64)
    span, one = min(2 * REACH, across), np.uintp(1)  # unsigned indices skip a test of their sign
    nearest, distances = np.empty(GROUP, np.float32), np.empty(span, np.float32)
    for top in range(0, down, STEP):
        for left in range(0, across, STEP):
            group, own = groups[top // STEP, left // STEP], top * width + left
            group[:], nearest[:], nearest[0] = own, np.inf, -1
            first = min(max(left - REACH, 0), across - span)
            for turn in range(2 * REACH + 1):  # near rows first, as they hold the best matches
                row = top + (turn + 1) // 2 * (1 if turn % 2 else -1)
                if not 0 <= row < down:
                    continue
                start = row * width + first
                for x in range(0, span, LANES):
                    _measure_distances(image, own, start + x, distances, x)
                for x in range(span):
                    distance, k = distances[x], np.uintp(GROUP - 1)
                    if distance < nearest[k] and start + x != own:
                        while nearest[k - one] > distance:
                            nearest[k], group[k] = nearest[k - one], group[k - one]
                            k -= one
                        nearest[k], group[k] = distance, start + x
    return groups.reshape(-1, GROUP)


@inlined
def _add_rows(
    system: Array,
    row: int,
    columns: tuple[int, int],
    factors: Array,
    source: Array,
    rows: tuple[int, int],
) -> None:
    """system[row, columns] += factors[rows] @ source[rows, columns], in each lane."""
    for column in range(columns[0], columns[1], 4):  # four sums at once hide an addition's latency
        to = (row * system.shape[1] + column) * LANES
        a, b = load(system, to), load(system, to + LANES)
        c, d = load(system, to + 2 * LANES), load(system, to + 3 * LANES)
        for j in range(rows[0], rows[1]):
            factor, at = load(factors, j * LANES), (j * source.shape[1] + column) * LANES
            a, b = a + factor * load(source, at), b + factor * load(source, at + LANES)
            c = c + factor * load(source, at + 2 * LANES)
            d = d + factor * load(source, at + 3 * LANES)
        store(system, to, a)
        store(system, to + LANES, b)
        store(system, to + 2 * LANES, c)
        store(system, to + 3 * LANES, d)


@inlined
def _centre(values: Array, start: int, stride: int) -> None:
    """Take the mean out of GROUP vectors."""
    total = splat(np.float32(0))
    for k in range(GROUP):
        total = total + load(values, start + k * stride)
    for k in range(GROUP):
        at = start + k * stride
        store(values, at, load(values, at) - total * splat(np.float32(1 / GROUP)))


@compiled
def _solve(system: Array, guides: Array, ridge: float) -> None:
    """Turn [0 | Y] into [U | (GᵀG + ridge)⁻¹ Y] by Gaussian elimination, in each lane."""
    width, zero = AREA + GROUP, splat(np.float32(0))
    factors = np.empty((max(AREA, GROUP), LANES), np.float32)
    for i in range(AREA):
        first, diagonal = i // 4 * 4, (i * width + i) * LANES  # the lower triangle is not needed
        for k in range(GROUP):
            store(factors, k * LANES, load(guides, (k * AREA + i) * LANES))
        _add_rows(system, i, (first, AREA), factors, guides, (0, GROUP))
        store(system, diagonal, load(system, diagonal) * splat(_SAFE_DIAGONAL) + splat(ridge))
        for j in range(i):
            pivot = load(system, (j * width + j) * LANES)
            store(factors, j * LANES, zero - load(system, (j * width + i) * LANES) / pivot)
        _add_rows(system, i, (first, width), factors, system, (0, i))
    for i in range(AREA - 1, -1, -1):
        for j in range(i + 1, AREA):
            store(factors, j * LANES, zero - load(system, (i * width + j) * LANES))
        _add_rows(system, i, (AREA, width), factors, system, (i + 1, AREA))
        inverse = splat(np.float32(1)) / load(system, (i * width + i) * LANES)
        for k in range(i * width + AREA, (i + 1) * width):
            store(system, k * LANES, inverse * load(system, k * LANES))


@compiled
def grouped_noise(image: Array, pilot: Array, groups: Array, level: float) -> Array:
    """The noise in an image, averaged over all the grouped blocks that hold each pixel.

    A group's blocks are taken to be Gaussian, with the covariance C that they have in the `pilot`.
    The noise in a block b is then level² (C + level²)⁻¹ (b − mean). Each lane works on one group.
    """
    pixels, guide, ridge = image.ravel(), pilot.ravel(), np.float32(GROUP * level**2)
    offsets = np.array([np.uintp(i * image.shape[1] + j) for i in range(SIDE) for j in range(SIDE)])
    sums, counts = np.zeros_like(pixels), np.zeros_like(pixels)
    guides = np.zeros((GROUP, AREA, LANES), np.float32)
    system = np.zeros((AREA, AREA + GROUP, LANES), np.float32)
    for first in range(0, len(groups), LANES):
        batch = groups[first : first + LANES]
        system[:] = 0
        for lane in range(len(batch)):
            for k in range(GROUP):
                corner = np.uintp(batch[lane, k])
                for i in range(AREA):
                    guides[k, i, lane] = guide[corner + offsets[i]]
                    system[i, AREA + k, lane] = pixels[corner + offsets[i]]
        for i in range(AREA):
            _centre(guides, i * LANES, AREA * LANES)
            _centre(system, (i * (AREA + GROUP) + AREA) * LANES, LANES)
        _solve(system, guides, ridge)
        for lane in range(len(batch)):
            for k in range(GROUP):
                corner = np.uintp(batch[lane, k])
                for i in range(AREA):
                    sums[corner + offsets[i]] += system[i, AREA + k, lane]
                    counts[corner + offsets[i]] += 1
    return (ridge * sums / counts).reshape(image.shape)
