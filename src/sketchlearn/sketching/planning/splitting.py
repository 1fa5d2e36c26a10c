"""The loop that grows one tree: it splits rows so that the target's bins become more likely."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled
from sketchlearn.summaries.trees.tree import LEAF

LEAST = 30  # rows in a leaf. With fewer, synthetic rows begin to resemble particular real ones
# A node with so many rows, and so many for each class, is split even for no gain, since the next
# split may need it: three columns can show together what no two of them do.
ALWAYS, ALWAYS_PER_CLASS = 300, 40
SEARCHED = 2048  # rows of a node that its split is chosen on, unless there are very many levels
# A split must gain so much log-likelihood for each class and for each level that it sorts, which
# is a little more than chance gives, and so much for being the best of many.
CLASS_PENALTY, LEVEL_PENALTY, SEARCH_PENALTY = 0.65, 0.5, 3.0
# An ordered target is judged by its quantiles within the node: a class for so many rows, and
# within these bounds. All its bins would leave too few rows in each to show anything.
CLASS_ROWS, FEWEST_CLASSES, MOST_CLASSES = 12, 4, 64
KEYS = 128  # steps, to which the scores that put levels in order are rounded


def grow(
    seen: Array, sizes: Array, ordered: Array, target: Array, most_leaves: int
) -> tuple[Array, Array]:
    """A tree's `splits` and `sides`. The rows must be in a random order.

    `sizes` and `ordered` describe each input in `seen`, and then the target.
    """
    count, widest = len(target), max(int(sizes.max()), KEYS)
    least = max(LEAST, -(-count // most_leaves))
    splits = np.empty(2 * (count // least) + 1, np.int64)
    sides = np.empty(len(splits) // 2 * widest, bool)
    rows = np.zeros((7, count + 2), np.uint32)
    rows[0] = np.arange(count + 2)
    scratch = rows, np.zeros((6, widest + 1), np.uint32), np.zeros((2, widest))
    xlogx = np.arange(count + 1) * np.log(np.arange(count + 1).clip(1))
    limits = least, max(SEARCHED, 8 * widest)
    nodes, width = _grow(seen, sizes, ordered, target, limits, xlogx, scratch, splits, sides)
    return splits[:nodes].copy(), sides[:width].copy()


@compiled
def _grow(
    seen: Array,
    sizes: Array,
    ordered: Array,
    target: Array,
    limits: tuple[int, int],
    xlogx: Array,
    scratch: tuple[Array, Array, Array],
    splits: Array,
    sides: Array,
) -> tuple[int, int]:
    """Depth first. A node's rows are a stretch of `order`, and `ends` is a stack of their ends."""
    (least, searched), (by_row, by_bin, scores) = limits, scratch
    order, spare, ends, classes, cells = by_row[0], by_row[1], by_row[2], by_row[3], by_row[4]
    totals, keys = by_bin[0], by_bin[1]
    nodes = width = start = 0
    depth, ends[0] = 1, len(target)
    while depth:
        end = int(ends[depth - 1])
        rows, best, chosen = order[start : min(end, start + searched)], 0.0, LEAF
        if end - start >= 2 * least:
            count = _classify(target, rows, sizes[-1], ordered[-1], classes, totals, keys)
            penalty = SEARCH_PENALTY + CLASS_PENALTY * (count - 1)
            best = -np.inf if end - start >= ALWAYS + ALWAYS_PER_CLASS * count else penalty
            own_least = -(-least * len(rows) // (end - start))
            for k in range(len(seen) if count > 1 else 0):
                column, size, own = seen[k], sizes[k], cells[: len(rows)]
                for i in range(len(rows)):
                    own[i] = column[rows[i]]
                for level in range(size):
                    keys[level] = level
                cost, steps = 0.0, size
                if not ordered[k] and size > 4:
                    levels = _sort_levels(own, classes, count, ordered[-1], size, by_bin, scores)
                    cost, steps = LEVEL_PENALTY * (levels - 2), KEYS
                gain, cut = _best_cut(own, classes, count, steps, own_least, xlogx, by_row, by_bin)
                if gain - cost > best:
                    best, chosen = gain - cost, k
                    for level in range(size):
                        sides[width + level] = keys[level] > cut
        splits[nodes], nodes = chosen, nodes + 1
        middle, moved = start, 0
        if chosen != LEAF:  # both sides keep their random order
            column, own_sides = seen[chosen], sides[width:]
            for i in range(start, end):
                order[middle] = spare[moved] = row = order[i]
                right = own_sides[column[row]]
                middle, moved = middle + (not right), moved + right
            for i in range(moved):
                order[middle + i] = spare[i]
        if min(middle - start, moved) >= least:
            ends[depth], depth, width = middle, depth + 1, width + sizes[chosen]
        else:
            splits[nodes - 1], start, depth = LEAF, end, depth - 1
    return nodes, width


@compiled
def _classify(
    target: Array, rows: Array, size: int, ordered: bool, classes: Array, totals: Array, keys: Array
) -> int:
    """Give each row a class, and count them. A missing cell and a heavy bin have their own."""
    for place in range(size):
        keys[place] = totals[place] = 0
    for row in rows:
        keys[target[row]] += 1
    wanted = min(max(len(rows) // CLASS_ROWS, FEWEST_CLASSES), MOST_CLASSES)
    count, before, last = 0, 0, -1
    for place in range(size):
        here = int(keys[place])
        if here:
            step = (2 * before + here) * wanted // (2 * len(rows))
            if step != last or not ordered or place == size - 1:
                count += 1
            totals[count - 1] += here
            keys[place], before, last = count - 1, before + here, step
    for i in range(len(rows)):
        classes[i] = keys[target[rows[i]]]
    return count


@compiled
def _sort_levels(
    cells: Array, classes: Array, count: int, ordered: bool, size: int, by_bin: Array, scores: Array
) -> int:
    """Give each level a key that rises with its rows' mean class, and count the levels in use.

    Classes that have no order are scored by their levels in turn, which leads to the first axis of
    a correspondence analysis. A level without rows gets the middle key.
    """
    totals, keys, level_rows = by_bin[0], by_bin[1], by_bin[2]
    of_class, of_level = scores[0], scores[1]
    for c in range(count):
        of_class[c] = c
    for turn in range(1 if ordered or count == 2 else 3):
        if turn:
            for c in range(count):
                of_class[c] = 0
            for i in range(len(cells)):
                of_class[classes[i]] += of_level[cells[i]] / totals[classes[i]]
        for level in range(size):
            of_level[level] = level_rows[level] = 0
        for i in range(len(cells)):
            of_level[cells[i]] += of_class[classes[i]]
            level_rows[cells[i]] += 1
        for level in range(size):
            of_level[level] /= max(level_rows[level], 1)
    low, high, used = np.inf, -np.inf, 0
    for level in range(size):
        if level_rows[level]:
            low, high, used = min(low, of_level[level]), max(high, of_level[level]), used + 1
    for level in range(size):
        place = (of_level[level] - low) / (high - low + 1e-9) if level_rows[level] else 0.5
        keys[level] = np.intp(place * (KEYS - 1))
    return used


@compiled
def _best_cut(
    cells: Array,
    classes: Array,
    count: int,
    steps: int,
    least: int,
    xlogx: Array,
    by_row: Array,
    by_bin: Array,
) -> tuple[float, int]:
    """The most that the classes' log-likelihood gains if the keys up to some cut go left."""
    totals, keys, places, left, right = by_bin[0], by_bin[1], by_bin[3], by_bin[4], by_bin[5]
    in_order, n, one = by_row[5], len(cells), np.uint32(1)
    for key in range(steps + 1):  # a counting sort of the classes, by key
        places[key] = 0
    for cell in cells:
        places[keys[cell] + one] += one
    for key in range(steps):
        places[key + 1] += places[key]
    for i in range(n):
        key = keys[cells[i]]
        in_order[places[key]] = classes[i]
        places[key] += one
    for c in range(count):
        left[c], right[c] = 0, totals[c]
    best, cut, change, done = -np.inf, 0, xlogx[n], 0
    for key in range(steps):
        end = int(places[key])
        if end > n - least:
            break
        for i in range(done, end):
            c = in_order[np.uintp(i)]
            a, b = left[c], right[c]
            left[c], right[c] = a + one, b - one
            change += xlogx[left[c]] - xlogx[a] + xlogx[right[c]] - xlogx[b]
        gain = change - xlogx[end] - xlogx[n - end]
        if end >= least and gain > best:
            best, cut = gain, key
        done = end
    return best, cut
