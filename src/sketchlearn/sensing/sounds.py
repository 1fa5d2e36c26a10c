"""WAV files, in and out. A sound is a vector of samples, or has a column for each channel."""

import io
import os
import struct
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike, replacing

MOST_CHANNELS = 64
WAV_TYPES = ("uint8", "int16", "int32", "int64", "float32", "float64")
HIGHEST_RATE = 1 << 22  # samples a second; the header's bytes a second then fit in 32 bits
# A program that writes to a pipe cannot go back to fill in the size of its samples. It leaves 0,
# or a number from here up: 0x7FFFF000 for sox, and 0xFFFFFFFF for ffmpeg.
UNKNOWN_SIZE = 0x7FFF0000


def is_sound(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".wav")


def silence_of(dtype: DTypeLike) -> float:
    """The sample that stands for silence. Only 8-bit sounds are unsigned."""
    return 128.0 if np.dtype(dtype) == np.uint8 else 0.0


def check_sound(samples: Array, what: str = "the sound", *, finite: bool = True) -> Array:
    is_real = samples.dtype.kind in "biuf"
    if samples.ndim not in (1, 2) or samples.shape[1:] > (MOST_CHANNELS,) or not is_real:
        raise InputError(
            f"{what} must be real, with a column for each of up to {MOST_CHANNELS} channels, "
            f"not {samples.dtype} {samples.shape}"
        )
    if not samples.size:
        raise InputError(f"{what} holds no samples")
    limits.check_count(samples.size, f"the size of {what}", limits.SIGNAL)
    if finite and not np.isfinite(samples).all():
        raise InputError(f"{what} holds NaN or infinity")
    return samples


def read_sound(path: PathLike, *, finite: bool = True) -> tuple[int, Array]:
    """The sampling rate, and the samples."""
    from scipy.io import wavfile

    limits.check_bytes(os.stat(path).st_size, os.fspath(path), "cut the sound into pieces")
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Reached EOF")
            rate, samples = wavfile.read(io.BytesIO(_with_sizes(Path(path).read_bytes())))
    except (ValueError, struct.error, Warning, UnboundLocalError, ZeroDivisionError) as error:
        raise InputError(f"{path} is not a whole WAV file: {error}") from None
    limits.check_count(rate, f"the sampling rate of {path}", HIGHEST_RATE)
    samples = samples.astype(samples.dtype.newbyteorder("="))
    return rate, check_sound(samples, os.fspath(path), finite=finite)


def _find_samples(contents: bytes) -> tuple[int, int, int] | None:
    """Where a RIFF file's samples start, their stated size, and the bytes of one instant."""
    start, frame = 12, 1
    while contents.startswith(b"RIFF") and start + 8 <= len(contents):
        name, size = struct.unpack_from("<4sI", contents, start)
        start += 8
        if name == b"fmt ":
            (frame,) = struct.unpack_from("<H", contents, start + 12)
        if name == b"data":
            return start, size, frame
        start += size + size % 2
    return None


def _with_sizes(contents: bytes) -> bytes:
    """Fill in the sizes that a streamed file leaves open: its samples run to the end of the file.

    SciPy refuses such a file. libsndfile finds no samples where the sizes are 0, and takes a file
    that was cut short for a whole one.
    """
    found = _find_samples(contents)
    if not found or 0 < found[1] < UNKNOWN_SIZE:
        return contents
    start, _, frame = found
    size = (len(contents) - start) // frame * frame
    whole, data = struct.pack("<I", start + size - 8), struct.pack("<I", size)
    return b"RIFF" + whole + contents[8 : start - 4] + data + contents[start : start + size]


def check_sound_format(path: PathLike, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if np.dtype(dtype).name not in WAV_TYPES or shape[1:] > (MOST_CHANNELS,) or shape[2:]:
        raise InputError(f"{path} cannot hold this {np.dtype(dtype)} signal; name an .npy file")


def write_sound(path: PathLike, rate: int, samples: Array) -> None:
    from scipy.io import wavfile

    with replacing(path) as file:
        wavfile.write(file, rate, samples)


def rewrite_sound(path: PathLike, source: PathLike, rate: int, samples: Array) -> None:
    """Copy the WAV file `source` with other samples, of the shape and type that it was read in.

    That keeps what SciPy cannot write: a depth of 24 bits, the layout of the speakers, and tags.
    """
    contents = _with_sizes(Path(source).read_bytes())
    if not (found := _find_samples(contents)):  # it is big-endian, or RF64
        write_sound(path, rate, samples)
        return
    start, _, frame = found
    width = frame * len(samples) // samples.size
    # SciPy puts a sample of three bytes in the top three of four.
    stored = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<")).reshape(-1, 1)
    data = stored.view(np.uint8)[:, -width:].tobytes()
    with replacing(path) as file:
        file.writelines([contents[:start], data, contents[start + len(data) :]])
