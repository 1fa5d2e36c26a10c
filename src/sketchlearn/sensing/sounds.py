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
from sketchlearn.sensing.signals import check_signal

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


def check_sound(samples: Array, what: str = "the sound") -> Array:
    if samples.ndim > 2 or samples.shape[1:] > (MOST_CHANNELS,) or np.iscomplexobj(samples):
        raise InputError(
            f"{what} must be real, with a column for each of up to {MOST_CHANNELS} channels, "
            f"not {samples.dtype} {samples.shape}"
        )
    if not samples.size:
        raise InputError(f"{what} holds no samples")
    check_signal(samples.ravel(), what)
    return samples


def read_sound(path: PathLike) -> tuple[int, Array]:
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
    return rate, check_sound(samples.astype(samples.dtype.newbyteorder("=")), os.fspath(path))


def _with_sizes(contents: bytes) -> bytes:
    """Fill in the sizes that a streamed file leaves open: its samples run to the end of the file.

    SciPy refuses such a file. libsndfile finds no samples where the sizes are 0, and takes a file
    that was cut short for a whole one.
    """
    start, frame = 12, 1
    while contents.startswith(b"RIFF") and start + 8 <= len(contents):
        name, size = struct.unpack_from("<4sI", contents, start)
        start += 8
        if name == b"fmt ":
            (frame,) = struct.unpack_from("<H", contents, start + 12)  # bytes, over all channels
        if name == b"data" and not 0 < size < UNKNOWN_SIZE:
            size = (len(contents) - start) // frame * frame
            whole, data = struct.pack("<I", start + size - 8), struct.pack("<I", size)
            return b"RIFF" + whole + contents[8 : start - 4] + data + contents[start : start + size]
        start += size + size % 2
    return contents


def check_sound_format(path: PathLike, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if np.dtype(dtype).name not in WAV_TYPES or shape[1:] > (MOST_CHANNELS,) or shape[2:]:
        raise InputError(f"{path} cannot hold this {np.dtype(dtype)} signal; name an .npy file")


def write_sound(path: PathLike, rate: int, samples: Array) -> None:
    from scipy.io import wavfile

    with replacing(path) as file:
        wavfile.write(file, rate, samples)
