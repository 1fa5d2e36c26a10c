"""The sketch file. docs/formats.md describes it for readers in other languages."""

from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.archive import Arrays, names, read_archive, require, shaped, write_archive
from sketchlearn.arrays import Array
from sketchlearn.features.maps import rebuild
from sketchlearn.files import PathLike
from sketchlearn.sketching.encoder import FROM_BOUNDS, FROM_ROWS, GIVEN, Encoder
from sketchlearn.sketching.ledger import Ledger
from sketchlearn.sketching.moments import Moments
from sketchlearn.sketching.part import Part

VERSION = 1
_VECTORS = ("mean", "squares", "low", "high", "fractions")
Contents = tuple[Encoder, tuple[Part, ...], Ledger, int, str | None]


def write(
    path: PathLike,
    encoder: Encoder,
    parts: tuple[Part, ...],
    inputs: Ledger,
    dropped_rows: int,
    by: str | None,
) -> None:
    header = {
        "columns": encoder.columns,
        "origin": encoder.origin,
        "features": encoder.features.describe(),
        "by": by,
        "dropped_rows": dropped_rows,
        "parts": [
            {"group": part.group, "shell": part.shell}
            | {name: getattr(part.moments, name) for name in ("rows", "weight", "square_weight")}
            for part in parts
        ],
    }
    arrays = encoder.arrays() | {
        "fingerprints": np.array([mark for mark, _ in inputs], np.uint64),
        "multiplicities": np.array([times for _, times in inputs], np.float64),
    }
    if parts:
        arrays["sums"] = np.stack([part.sums for part in parts])
        arrays["scatter"] = np.stack([_packed(part.moments) for part in parts])
        arrays |= {name: np.stack([getattr(p.moments, name) for p in parts]) for name in _VECTORS}
    write_archive(path, "sketch", VERSION, header, arrays)


def read(path: PathLike) -> Contents:
    return read_archive(path, "sketch", VERSION, _build)


def _packed(moments: Moments) -> Array:
    return (
        moments.scatter[np.triu_indices(len(moments.mean))]
        if moments.probe is None
        else moments.scatter
    )


def _unpacked(stored: Array, width: int, probe: Array | None) -> Array:
    if probe is not None:
        return shaped(stored, *probe.shape)
    stored = shaped(stored, width * (width + 1) // 2)
    scatter, upper = np.empty((width, width)), np.triu_indices(width)
    scatter[upper] = scatter.T[upper] = stored
    return scatter


def _encoder(header: Any, arrays: Arrays) -> Encoder:
    columns, features = names(header["columns"]), rebuild(header["features"], arrays)
    width, latent = len(columns), features.projection.width
    centre, scale = shaped(arrays["centre"], width), shaped(arrays["scale"], width)
    basis = shaped(arrays["basis"], width, latent) if "basis" in arrays else None
    require(
        width <= limits.COLUMNS and (basis is not None or latent == width) and (scale > 0).all()
    )
    require(header["origin"] in (FROM_ROWS, FROM_BOUNDS, GIVEN))
    return Encoder(columns, centre, scale, basis, features, header["origin"])


def _build(header: Any, arrays: Arrays) -> Contents:
    encoder, by, dropped = _encoder(header, arrays), header["by"], header["dropped_rows"]
    require(isinstance(by, str | None) and type(dropped) is int and dropped >= 0)
    width, probe, parts = len(encoder.columns), encoder.probe, []
    require(len(header["parts"]) == len(arrays.get("sums", ())))
    for index, entry in enumerate(header["parts"]):
        group, shell, rows = entry["group"], entry["shell"], entry["rows"]
        weight, square_weight = shaped([entry["weight"], entry["square_weight"]], 2, kinds="if")
        require(isinstance(group, str) and type(shell) is int and 0 <= shell <= 340)
        require(type(rows) is int and 0 < rows < 1e100 and weight > 0 and square_weight >= 0)
        vectors = {name: shaped(arrays[name][index], width) for name in _VECTORS}
        require((vectors["low"] <= vectors["high"]).all())
        scatter = _unpacked(arrays["scatter"][index], width, probe)
        moments = Moments(
            rows, float(weight), float(square_weight), scatter=scatter, probe=probe, **vectors
        )
        sums = shaped(arrays["sums"][index], encoder.features.size, kinds="fc")
        parts.append(Part(group, shell, moments, sums))
    require(len({part.key for part in parts}) == len(parts))
    marks = shaped(arrays["fingerprints"], None, kinds="u").tolist()
    times = map(int, shaped(arrays["multiplicities"], len(marks)))
    return encoder, tuple(parts), tuple(zip(marks, times, strict=True)), dropped, by
