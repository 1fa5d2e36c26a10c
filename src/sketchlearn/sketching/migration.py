"""Rewrite the contents of a version 1 sketch file as version 2.

Version 1 held complete rows of numbers, with no histograms and no pair tables. Its plan stays that
way, so a running total that began in it goes on as it was.
"""

from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, names, prefixed, require
from sketchlearn.base.arrays import Array
from sketchlearn.sketching.file import packed
from sketchlearn.tables.schema import Schema

_PER_PART = ("sums", "scatter", "mean", "squares", "low", "high", "fractions")
_UNCHANGED = ("fingerprints", "multiplicities", "noisy_sums", "noise_variances")


def from_version_1(header: Any, arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    encoder = {
        "extra_directions" if name == "lookouts" else name: array
        for name, array in arrays.items()
        if name not in _PER_PART + _UNCHANGED
    }
    new_arrays = prefixed("encoder", encoder) | {n: arrays[n] for n in _UNCHANGED if n in arrays}
    new_header = header | {
        "schema": Schema.of_numbers(names(header["columns"])).fields(),
        "encoder": {"source": header["origin"], "features": header["features"]},
        "binning": None,
    }
    if "privacy" in header:
        return new_header, new_arrays
    parts = header["parts"]
    require(len(parts) == len(arrays.get("sums", ())))
    groups = sorted({part["group"] for part in parts})
    lengths, summaries = packed([_group(name, parts, arrays) for name in groups])
    unrecorded: dict[str, Any] = {"left_out": {}, "identifiers": [], "notes": [], "absent": []}
    return new_header | unrecorded | {"groups": groups, "lengths": lengths}, new_arrays | summaries


def _group(name: str, parts: Any, arrays: Arrays) -> dict[str, Array]:
    places = [place for place, part in enumerate(parts) if part["group"] == name]
    own, width = [parts[place] for place in places], arrays["mean"].shape[1]
    counts = np.array([[part[key] for key in ("rows", "weight", "square_weight")] for part in own])
    geometry = {key: arrays[key][places] for key in _PER_PART} | {
        "count": counts.astype(np.float64),
        "present": np.outer(counts[:, 1], np.ones(width)),
        "pattern": np.empty((0, 2, width, width)),
        "gappy": np.zeros(len(own), np.uint8),
        "shells": np.array([part["shell"] for part in own], np.uint16),
    }
    return prefixed("geometry", geometry) | {"rows.count": geometry["count"].sum(axis=0)[None]}
