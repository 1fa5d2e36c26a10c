"""The container of every binary file: an .npz with a JSON header.

Zip's checksums catch damage. Nothing is unpickled, and a file says how large its members are before
any is unpacked, so one that would take too much memory is refused at once.

`zipfile` and `numpy.lib.format` do the work, in place of `numpy.savez` and `numpy.load`. `savez`
keeps the machine's byte order, and the format is little-endian everywhere. `load` allocates
whatever shape a member claims before it reads the data.
"""

import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike, replacing

T = TypeVar("T")
Arrays = Mapping[str, Array]
LARGE = 1 << 22  # bytes, from which a member is compressed quickly rather than well


def write_archive(
    path: PathLike, kind: str, version: int, header: Any, arrays: Arrays, packed: bool = False
) -> None:
    """`packed` arrays share one compressed member. Otherwise each is a member, stored as it is."""
    arrays = {
        name: array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        for name, array in arrays.items()
    }
    if packed:
        header = {**header, "arrays": {n: [own.dtype.str, own.shape] for n, own in arrays.items()}}
        planes = [_bytes_by_place(own).T.ravel() for own in arrays.values()]
        arrays = {"planes": np.concatenate(planes)}
    text = json.dumps({"format": f"sketchlearn {kind}", "version": version, **header})
    members = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            # A bare ZipInfo has a fixed date, so that equal contents give equal files.
            stream, entry = io.BytesIO(), zipfile.ZipInfo(f"{name}.npy")
            np.lib.format.write_array(stream, array, version=(1, 0), allow_pickle=False)
            method = zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED
            archive.writestr(entry, stream.getbuffer(), method, 6 if array.nbytes < LARGE else 1)


def _bytes_by_place(array: Array) -> Array:
    """A view as numbers × their bytes. Bytes of one place are alike, and compress well together."""
    size = array.itemsize // (2 if array.dtype.kind == "c" else 1)
    return array.reshape(-1).view(np.uint8).reshape(-1, size)


def _unpacked(layout: Any, planes: Array) -> dict[str, Array]:
    arrays, start = {}, 0
    for name, (dtype, shape) in layout.items():
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        require(np.dtype(dtype).kind in "iufc" and start <= end <= len(planes))
        arrays[name] = np.empty(shape, dtype)
        out = _bytes_by_place(arrays[name])
        out[:], start = planes[start:end].reshape(out.shape[::-1]).T, end
    return arrays


def read_archive(path: PathLike, kind: str, version: int, build: Callable[[Any, Arrays], T]) -> T:
    """Open a file and `build` its object. Whatever goes wrong on the way means a bad file."""
    if not starts_as_zip(path):
        raise InputError(f"{path} is not a {kind} file")
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if "header.npy" not in archive.namelist():
                    raise InputError(f"{path} is not a {kind} file")
                methods = {member.compress_type for member in members}
                require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED})
                require(sum(m.compress_size for m in members) <= os.fstat(file.fileno()).st_size)
                unpacked = sum(member.file_size for member in members)
                limits.check_bytes(
                    unpacked,
                    f"{path}, unpacked,",
                    "it is damaged, or was not written by sketchlearn",
                )
                arrays = {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
            header = json.loads(arrays.pop("header").tobytes())
            check_format(header, kind, version, path)
            if "arrays" in header:
                arrays = _unpacked(header["arrays"], arrays.pop("planes"))
            return build(header, arrays)
        except InputError:
            raise
        except Exception:
            raise InputError(f"{path} is damaged or cut short; it is not a valid {kind}") from None


def starts_as_zip(path: PathLike) -> bool:
    """Unlike `zipfile.is_zipfile`, this holds for a file that was cut short too."""
    with open(path, "rb") as file:
        return file.read(4) == b"PK\x03\x04"


def check_format(header: Any, kind: str, version: int, path: PathLike) -> None:
    if not isinstance(header, dict) or header.get("format") != f"sketchlearn {kind}":
        raise InputError(f"{path} is not a {kind} file")
    require(type(header["version"]) is int and header["version"] >= 1)
    if header["version"] > version:
        raise InputError(
            f"{path} is in a newer format (version {header['version']}) than this sketchlearn "
            f"reads ({version}); upgrade sketchlearn"
        )


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as file:  # asked for a size, it never unpacks more than that
        data = file.read(member.file_size + 1)
    stream = io.BytesIO(data)
    require(np.lib.format.read_magic(stream) == (1, 0))
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "iufc" and math.prod(shape) * dtype.itemsize == len(data) - stream.tell())
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C")


def require(condition: object) -> None:
    """For use while building from a file."""
    if not condition:
        raise ValueError("the contents are inconsistent")


def shaped(values: Any, *shape: int | None, kinds: str = "f") -> Array:
    """A finite array of the given shape, in which None stands for any length."""
    array = np.asarray(values)
    require(array.dtype.kind in kinds and array.ndim == len(shape) and np.isfinite(array).all())
    require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)))
    return array


def texts(values: Any) -> tuple[str, ...]:
    """A list of strings."""
    require(isinstance(values, list) and all(isinstance(value, str) for value in values))
    return tuple(values)


def names(values: Any) -> tuple[str, ...]:
    """A list of distinct strings, at least one."""
    require(0 < len(set(texts(values))) == len(values))
    return tuple(values)


def prefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {n.removeprefix(start): array for n, array in arrays.items() if n.startswith(start)}
