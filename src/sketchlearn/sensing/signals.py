"""Images, WAV files and .npy arrays, in and out. Colour or sound channels come last."""

import io
import os
import struct
import warnings
from typing import Any, BinaryIO

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array
from sketchlearn.errors import InputError
from sketchlearn.files import PathLike, replacing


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
    """An .npy array, mapped so that a false shape allocates nothing; or SciPy's sparse .npz."""
    os.stat(path)
    try:
        if os.fspath(path).lower().endswith(".npz"):
            from scipy.sparse import load_npz

            matrix = load_npz(path).tocoo()
            return type(matrix)(
                (matrix.data, (matrix.row, matrix.col)), matrix.shape
            )  # checks them
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except Exception:  # NumPy's header parser raises many kinds
        raise InputError(f"{path} is damaged, or is not an array of numbers") from None


def read_signal(path: PathLike) -> Array:
    is_array = os.fspath(path).lower().endswith(".npy")
    return check_signal(read_array(path) if is_array else _read_image(path), os.fspath(path))


def _read_image(path: PathLike) -> Array:
    from PIL import Image, ImageOps

    os.stat(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            limits.check_count(file.width * file.height, f"the size of {path}", limits.SIGNAL)
            if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
                raise InputError(f"{path} holds several frames; save the one that you want")
            if len(file.getbands()) > 1 and ";16" in str(file.tile):
                raise InputError(
                    f"{path} has 16-bit colour, which Pillow would cut to 8; save it as .npy"
                )
            image = ImageOps.exif_transpose(file)
            if image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
                image = image.convert(
                    "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
                )
            pixels = np.asarray(image)
            return pixels.astype(pixels.dtype.newbyteorder("="))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{path} is damaged, or is neither an image nor an .npy file") from None


def check_format(path: PathLike, shape: tuple[int, ...], dtype: Any) -> None:
    """Refuse, before any long work, a file type that cannot hold such a signal."""
    _write(io.BytesIO(), path, np.zeros((2, 2, *shape[2:])[: len(shape)], dtype))


def write_signal(path: PathLike, signal: Array) -> None:
    with replacing(path) as file:
        _write(file, path, signal)


def _write(file: BinaryIO, path: PathLike, signal: Array) -> None:
    from PIL import Image

    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".npy":
        np.save(file, signal)
        return
    kind = Image.registered_extensions().get(suffix)
    try:
        if signal.ndim == 1 or (signal.dtype != np.uint8 and kind not in ("PNG", "TIFF")):
            raise TypeError
        if kind == "PNG" and signal.dtype not in (np.uint8, np.uint16, bool):
            raise TypeError
        Image.fromarray(signal[..., 0] if signal.shape[2:] == (1,) else signal).save(
            file, kind or "", quality=95
        )
    except (TypeError, KeyError, ValueError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"{path} cannot hold this {signal.dtype} signal; name an .npy, .png or .tif file"
        ) from None


def read_sound(path: PathLike) -> tuple[int, Array]:
    """The sampling rate, and the samples."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Reached EOF")
            rate, samples = wavfile.read(path)
    except (ValueError, struct.error, Warning, UnboundLocalError, ZeroDivisionError) as error:
        raise InputError(f"{path} is not a whole WAV file: {error}") from None
    check_signal(samples.ravel(), os.fspath(path))
    return rate, samples


def write_sound(path: PathLike, rate: int, samples: Array) -> None:
    from scipy.io import wavfile

    with replacing(path) as file:
        wavfile.write(file, rate, samples)
