"""Which inputs a sketch holds, so that none is counted twice or taken out twice.

A ledger maps the fingerprint of an input's rows to the times that it was added, less the times
that it was subtracted. An entry that is back at zero stays, to show that the input has been taken
out. Fingerprints are sums over rows, so they follow the data, not its file.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import Batch

Ledger: TypeAlias = tuple[tuple[int, int], ...]


def fingerprint(batch: Batch, group: str) -> int:
    """Of some rows of one group. docs/formats.md defines it."""
    from sketchlearn.summaries.counting_loops import look_up
    from sketchlearn.summaries.row_loops import hash_values

    weights = batch.weights_or_ones
    states = np.ascontiguousarray(weights).view(np.uint64) ^ np.uint64(group_salt(group))
    hash_values(batch.continuous, states)
    cells = np.empty((1, len(batch)))
    for column in batch.categories:
        checksums = np.array([np.nan, *(zlib.crc32(_utf8(level)) for level in column.levels)])
        look_up(checksums, column.slots, cells[0])
        hash_values(cells, states)
    return int(states.sum())


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def ledger_of(counts: Mapping[int, int]) -> Ledger:
    return tuple(sorted(counts.items()))


def contains(whole: Ledger, part: Ledger) -> bool:
    """Also if they are the same rows, in other inputs."""
    held = dict(whole)
    return all(times <= held.get(mark, 0) for mark, times in part) or _total(whole) == _total(part)


def merged(first: Ledger, second: Ledger, allow_repeats: bool) -> Ledger:
    counts = Counter(dict(first))
    shared = any(times > 0 and counts[mark] > 0 for mark, times in second)
    if not allow_repeats and (shared or 0 != _total(first) == _total(second)):
        raise InputError(
            "cannot merge: both sketches already hold the same rows, which would count twice; "
            "if these really are separate rows with equal values, pass --allow-repeats"
        )
    # Part of an input that was taken out and is now put back leaves no trace.
    restored = {mark for mark, times in second if times and counts[mark] == -times}
    counts.update(dict(second))
    return ledger_of({mark: times for mark, times in counts.items() if mark not in restored})


def reduced(first: Ledger, second: Ledger, partial: bool) -> Ledger:
    """With `partial`, an input that the first has never seen is taken for part of one of its."""
    held = dict(first)
    if _total(first) != _total(second):  # or else they are the same rows, in other inputs
        lacking = [mark for mark, times in second if times > max(held.get(mark, 0), 0)]
        if any(mark in held for mark in lacking):
            raise InputError("cannot subtract: these rows have already been subtracted")
        if lacking and not partial:
            raise InputError(
                "cannot subtract: the first sketch has no record of these rows being added; if "
                "they are part of a larger input that it does hold, pass --partial (in Python, "
                "whole.subtract(part, partial=True))"
            )
    counts = Counter(held)
    counts.subtract(dict(second))
    return ledger_of(counts)


def _total(ledger: Ledger) -> int:
    return sum(mark * times for mark, times in ledger) % 2**64


def of_group(ledger: Ledger, group: str) -> Ledger:
    """Stand-in fingerprints for one group's rows, so that other groups can still be added."""
    salt = group_salt(group) | 1
    return ledger_of({mark * salt % 2**64: times for mark, times in ledger})


def group_salt(group: str) -> int:
    return int.from_bytes(hashlib.sha256(_utf8(group)).digest()[:8], "little")
