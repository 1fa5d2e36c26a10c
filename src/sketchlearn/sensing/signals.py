"""Images and arrays, in and out. Colour channels come last."""

import io
import os
import struct
import warnings
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike, replacing
from sketchlearn.sensing.matlab import is_matlab, read_matlab

LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "AVIF")
BITS_PER_SAMPLE, SAMPLE_FORMAT, SIGNED = 258, 339, 2  # TIFF's tags, and a value of the second


def check_signal(signal: Array, what: str = "the signal") -> Array:
    if (
        signal.dtype.kind not in "biufc"
        or signal.size == 0
        or signal.ndim not in (1, 2, 3)
        or signal.shape[2:] > (4,)
    ):
        raise InputError(
            f"{what} must be a vector or an image of up to 4 channels, "
            f"not {signal.dtype} {signal.shape}"
        )
    limits.check_count(int(np.prod(signal.shape[:2])), f"the size of {what}", limits.SIGNAL)
    if not np.isfinite(signal).all():
        raise InputError(f"{what} holds NaN or infinity")
    return signal


def channels_of(signal: Array) -> Array:
    """One flat row of floats for each channel."""
    count = signal.shape[2] if check_signal(signal).ndim == 3 else 1
    return signal.reshape(-1, count).T.astype(np.result_type(signal, float))


def colour_mixing(channels: int) -> Array:
    """An orthogonal map from colours to a brightness and two differences, which are smoother."""
    mixing = np.eye(channels)
    if channels >= 3:
        mixing[:3, :3] = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
    return mixing


def as_type(signal: Array, dtype: Any) -> Array:
    """Rounded and clipped, if the type is a whole one."""
    dtype = np.dtype(dtype)
    if dtype.kind in "fc":
        return signal.astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.clip(np.rint(signal.real), low, min(high, 2**63 - 1024)).astype(dtype)


def read_array(path: PathLike) -> Any:
    """An .npy array, mapped so that a false shape allocates nothing; or a .npz or .mat file's.

    Those two may hold a sparse matrix.
    """
    if is_matlab(path):
        return read_matlab(path)
    os.stat(path)
    try:
        if os.fspath(path).lower().endswith(".npz"):
            matrix = sparse.load_npz(path).tocoo()
            # Building it anew checks the indices.
            return type(matrix)((matrix.data, (matrix.row, matrix.col)), matrix.shape)
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except Exception:  # NumPy's header parser raises many kinds
        raise InputError(f"{path} is damaged, or is not an array of numbers") from None


def is_array(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".npy")


def is_readable_array(path: PathLike) -> bool:
    """MATLAB's files are read, but not written."""
    return is_array(path) or is_matlab(path)


def read_numbers(path: PathLike) -> Array:
    """A dense array of any shape that holds at least one number."""
    array = read_array(path)
    if is_matlab(path) and sparse.issparse(array):
        limits.check_bytes(8 * array.shape[0] * array.shape[1], os.fspath(path), "save one slice")
        array = array.toarray()
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc" or not array.size:
        raise InputError(f"{path} is not an .npy or .mat array of numbers")
    return array


def read_samples(path: PathLike) -> Array:
    """An image or an array, unchecked, since it may hold NaN in its gaps."""
    if is_matlab(path):  # which stores a vector as a matrix of one row or column
        return np.atleast_1d(read_numbers(path).squeeze())
    return read_numbers(path) if is_array(path) else _read_image(path)


def read_signal(path: PathLike) -> Array:
    return check_signal(read_samples(path), os.fspath(path))


def _read_image(path: PathLike) -> Array:
    from PIL import Image

    # Given a name, Pillow maps the file into memory, which scrambles a rotated grey TIFF.
    with open(path, "rb") as file:
        try:
            return _decode(file, path)
        except InputError:
            raise
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise InputError(
                f"{path} is damaged, or is neither an image nor an .npy or .mat file"
            ) from None


def _decode(file: BinaryIO, path: PathLike) -> Array:
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore"), Image.open(file) as stored:
        limits.check_count(stored.width * stored.height, f"the size of {path}", limits.SIGNAL)
        if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":
            raise InputError(f"{path} holds several frames; save the one that you want")
        if stored.mode[0] not in "IF" and _is_deep(stored):
            raise InputError(
                f"{path} has 16-bit colour, which Pillow would cut to 8; save it as .npy"
            )
        dtype = _stored_type(stored)
        image = ImageOps.exif_transpose(stored)
        if image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
            image = image.convert(
                "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
            )
        pixels = np.asarray(image)
        return pixels.astype(dtype or pixels.dtype.newbyteorder("="))


def _is_deep(image: Any) -> bool:
    """Whether the file has over 8 bits a sample, which Pillow tells only through its decoder."""
    if image.format == "TIFF":
        return max(image.tag_v2.get(BITS_PER_SAMPLE, (1,))) > 8
    for decoder, _, _, arguments in image.tile:
        if decoder in ("ppm", "ppm_plain") and image.mode != "1":
            return arguments[-1] > 255
        if decoder == "SGI16" or (decoder == "sgi_rle" and arguments[-1] == 2):
            return True
    return ";16B" in str(image.tile)


def _stored_type(image: Any) -> str | None:
    """The type of a grey file's whole numbers, where Pillow may give another sign or width."""
    if image.format == "PPM" and image.mode == "I":
        return "u2"
    if image.format == "TIFF" and image.mode in ("L", "I"):
        kind = "i" if image.tag_v2.get(SAMPLE_FORMAT, (1,))[0] == SIGNED else "u"
        return f"{kind}{max(image.tag_v2[BITS_PER_SAMPLE][0] // 8, 1)}"
    return None


def check_format(path: PathLike, shape: tuple[int, ...], dtype: Any) -> None:
    """Refuse, before any long work, a file type that cannot hold such a signal.

    Pillow converts in silence what a format cannot hold, so write a trial image and read it back.
    """
    if (kind := _image_format(path)) == "NPY":
        return
    dtype, file = np.dtype(dtype), io.BytesIO()
    refusal = InputError(
        f"{path} cannot hold this {dtype} signal; name an .npy, .png or .tif file that can"
    )
    if len(shape) == 1 or dtype.kind == "c":
        raise refusal
    # It has more colours than a palette, and values from all over the type's range.
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)
    trial = as_type(np.random.default_rng(0).uniform(low, high, (20, 21, *shape[2:])), dtype)
    try:
        _write(file, kind, trial)
        file.seek(0)
        back, trial = np.atleast_3d(_decode(file, path).astype(float), trial)
    except (TypeError, KeyError, ValueError, OSError):
        raise refusal from None
    if kind in LOSSY_FORMATS:
        kept = dtype == np.uint8 and back.shape[2] >= trial.shape[2]
    else:
        back = back > 0 if dtype.kind == "b" else back
        kept = back.shape == trial.shape and np.allclose(back, trial, rtol=0, atol=1e-6)
    if not kept:
        raise refusal


def write_signal(path: PathLike, signal: Array) -> None:
    check_format(path, signal.shape, signal.dtype)
    with replacing(path) as file:
        try:
            _write(file, _image_format(path), signal)
        except (ValueError, OSError, struct.error) as error:  # a format's limit on the sides
            if getattr(error, "errno", None):
                raise
            raise InputError(f"{path} cannot hold this signal: {error}") from None


def _image_format(path: PathLike) -> str:
    from PIL import Image

    suffix = os.path.splitext(path)[1].lower()
    return "NPY" if suffix == ".npy" else Image.registered_extensions().get(suffix, "")


def _write(file: BinaryIO, kind: str, signal: Array) -> None:
    from PIL import Image

    if kind == "NPY":
        np.save(file, signal)
        return
    if signal.dtype == np.int8:  # Pillow would take the bytes as unsigned
        signal = signal.astype(np.int32)
    with warnings.catch_warnings(action="ignore"):
        image = Image.fromarray(signal[..., 0] if signal.shape[2:] == (1,) else signal)
        image.save(file, kind, quality=95)
