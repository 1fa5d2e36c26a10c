"""The sketch file. docs/formats.md describes it for readers in other languages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, write_archive
from sketchlearn.base.arrays import Array
from sketchlearn.base.files import PathLike
from sketchlearn.sketching.sketch import Sketch

VERSION = 3


def write_sketch(sketch: Sketch, path: PathLike, header: dict[str, Any], arrays: Arrays) -> None:
    """Write the plan and the name of the group column, and then only what is given."""
    header = {**sketch.plan.fields(), "by": sketch.by, **sketch.rebuilt.fields(), **header}
    arrays = {**sketch.plan.arrays(), **arrays}
    # Noise does not compress, and a private file is best left plain for anyone to audit.
    write_archive(path, "sketch", VERSION, header, arrays, packed=sketch.privacy is None)


def packed(groups: Sequence[Arrays]) -> tuple[dict[str, list[int]], dict[str, Array]]:
    """Each array of all the groups end to end, and the length that each group has of it."""
    names = list(groups[0]) if groups else []
    lengths = {name: [len(own[name]) for own in groups] for name in names}
    return lengths, {name: np.concatenate([own[name] for own in groups]) for name in names}


def unpacked(lengths: Any, arrays: Arrays, count: int) -> list[Arrays]:
    require(all(len(own) == count and sum(own) == len(arrays[n]) for n, own in lengths.items()))
    pieces = {name: np.split(arrays[name], np.cumsum(own)[:-1]) for name, own in lengths.items()}
    return [{name: own[group] for name, own in pieces.items()} for group in range(count)]
