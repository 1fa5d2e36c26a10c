"""The sketch file. docs/formats.md describes it for readers in other languages."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.archive import Arrays, names, read_archive, require, shaped, write_archive
from sketchlearn.arrays import Array
from sketchlearn.features.maps import Fourier, rebuild
from sketchlearn.files import PathLike
from sketchlearn.sketching.encoder import FROM_BOUNDS, FROM_ROWS, GIVEN, Encoder
from sketchlearn.sketching.ledger import Ledger
from sketchlearn.sketching.moments import Moments
from sketchlearn.sketching.part import Part
from sketchlearn.sketching.private.budget import Privacy, Spend
from sketchlearn.sketching.private.release import Release, lengths

VERSION = 1
_VECTORS = ("mean", "squares", "low", "high", "fractions")
Contents = tuple[Encoder, tuple[Part, ...], Ledger, int, str | None, Release | None]


def write(
    path: PathLike,
    encoder: Encoder,
    parts: tuple[Part, ...],
    inputs: Ledger,
    dropped_rows: int,
    by: str | None,
    release: Release | None,
) -> None:
    header: dict[str, Any] = {
        "columns": encoder.columns,
        "origin": encoder.origin,
        "features": encoder.features.describe(),
        "by": by,
    }
    if release:  # nothing below this block can reach a private file
        header |= {"privacy": asdict(release.privacy), "groups": release.groups}
        noisy = {"noisy_sums": release.sums, "noise_variances": release.variances}
        write_archive(path, "sketch", VERSION, header, encoder.arrays() | noisy)
        return
    header["dropped_rows"] = dropped_rows
    header["parts"] = [
        {"group": part.group, "shell": part.shell}
        | {name: getattr(part.moments, name) for name in ("rows", "weight", "square_weight")}
        for part in parts
    ]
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
    bounds = shaped(arrays["bounds"], 2, width) if header["origin"] == FROM_BOUNDS else None
    require(bounds is None or (type(features) is Fourier and (bounds[0] < bounds[1]).all()))
    lookouts = shaped(arrays["lookouts"], width, None) if "lookouts" in arrays else None
    return Encoder(columns, centre, scale, basis, features, header["origin"], bounds, lookouts)


def _release(header: Any, arrays: Arrays, encoder: Encoder) -> Release:
    groups, budget = names(header["groups"]), header["privacy"]
    spends = tuple(
        Spend(str(s["name"]), float(s["epsilon"]), float(s["delta"])) for s in budget["releases"]
    )
    privacy = Privacy(float(budget["epsilon"]), float(budget["delta"]), spends)
    sums = shaped(arrays["noisy_sums"], len(groups), sum(lengths(encoder)))
    variances = shaped(arrays["noise_variances"], len(groups), 4)
    require(
        spends
        and 0 < privacy.epsilon < np.inf
        and 0 <= privacy.delta <= 1
        and (variances > 0).all()
    )
    return Release(privacy, groups, sums, variances)


def _build(header: Any, arrays: Arrays) -> Contents:
    encoder, by = _encoder(header, arrays), header["by"]
    require(isinstance(by, str | None))
    if "privacy" in header:
        release = _release(header, arrays, encoder)
        return encoder, release.parts(encoder), (), 0, by, release
    dropped = header["dropped_rows"]
    require(type(dropped) is int and dropped >= 0)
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
    return encoder, tuple(parts), tuple(zip(marks, times, strict=True)), dropped, by, None
