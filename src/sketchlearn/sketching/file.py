"""The sketch file. docs/formats.md describes it for readers in other languages."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, prefixed, require, shaped, under, write_archive
from sketchlearn.base.arrays import Array
from sketchlearn.base.files import PathLike
from sketchlearn.sketching.plain import PlainSketch, Reading
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.protocol import Summaries

VERSION = 2


def write_sketch(sketch: Sketch, path: PathLike, header: dict[str, Any], arrays: Arrays) -> None:
    """Write the plan and the name of the group column, and then only what is given."""
    header = {**sketch.plan.fields(), "by": sketch.by, **header}
    write_archive(path, "sketch", VERSION, header, {**sketch.plan.arrays(), **arrays})


def write_plain(sketch: PlainSketch, path: PathLike) -> None:
    groups = sorted(sketch.summaries)
    lengths, arrays = packed([_arrays(sketch.summaries[name]) for name in groups])
    arrays["fingerprints"] = np.array([mark for mark, _ in sketch.inputs], np.uint64)
    arrays["multiplicities"] = np.array([times for _, times in sketch.inputs], np.float64)
    write_sketch(
        sketch, path, {"groups": groups, "lengths": lengths, **asdict(sketch.reading)}, arrays
    )


def _arrays(summaries: Summaries) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, summary in summaries.items():
        arrays |= prefixed(name, summary.arrays())
    return arrays


def packed(groups: Sequence[Arrays]) -> tuple[dict[str, list[int]], dict[str, Array]]:
    """Each array of all the groups end to end, and the length that each group has of it."""
    names = list(groups[0]) if groups else []
    lengths = {name: [len(own[name]) for own in groups] for name in names}
    return lengths, {name: np.concatenate([own[name] for own in groups]) for name in names}


def _unpacked(lengths: Any, arrays: Arrays, count: int) -> list[Arrays]:
    require(all(len(own) == count and sum(own) == len(arrays[n]) for n, own in lengths.items()))
    pieces = {name: np.split(arrays[name], np.cumsum(own)[:-1]) for name, own in lengths.items()}
    return [{name: own[group] for name, own in pieces.items()} for group in range(count)]


def restore_plain(plan: Plan, header: Any, arrays: Arrays) -> PlainSketch:
    groups, summarisers = _texts(header["groups"]), plan.summarisers()
    require(len(set(groups)) == len(groups) and bool(groups) == bool(header["lengths"]))
    summaries = {
        group: Summaries({n: maker.restore(under(n, own)) for n, maker in summarisers.items()})
        for group, own in zip(
            groups, _unpacked(header["lengths"], arrays, len(groups)), strict=True
        )
    }
    marks = shaped(arrays["fingerprints"], None, kinds="u").tolist()
    times = map(int, shaped(arrays["multiplicities"], len(marks)))
    dropped, left_out = header["dropped_rows"], header["left_out"]
    require(type(dropped) is int and dropped >= 0)
    _texts(list(left_out.values()))
    reading = Reading(
        dropped, left_out, *(_texts(header[key]) for key in ("identifiers", "notes", "absent"))
    )
    return PlainSketch(
        plan, header["by"], summaries, tuple(zip(marks, times, strict=True)), reading
    )


def _texts(values: Any) -> tuple[str, ...]:
    require(isinstance(values, list) and all(isinstance(value, str) for value in values))
    return tuple(values)
