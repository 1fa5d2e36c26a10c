"""Stated limits. Past one, input is refused at once. docs/reference.md lists them for users."""

from numbers import Integral

from sketchlearn.base.errors import InputError

COLUMNS = 20_000
SIZE = 1 << 18  # features in a sketch
GROUPS = 1_000
PERIODS = 10_000
QUERY_GROUPS = 1_000_000  # combinations of the values that a query groups by
COMPONENTS = 1_000  # clusters or mixture components
CELLS = 16_384
THREADS = 1_024
ARRAY_BYTES = 1 << 31  # a sketch, a model or a random matrix, in memory
COVARIANCE_WIDTH = 2_048  # wider sketches keep variances and a slice of the covariance
LEVELS = 10_000  # of one category; past this it is free text
LEVEL_SUMS = 100_000  # a category's levels times the numbers, up to which its means are exact
EXACT_VALUES = 512  # distinct values of a number or date that are counted one by one
PAIRED_COLUMNS = 128
PRIVATE_COLUMNS = 256
ROWS_PER_PERSON = 100_000
SIGNAL = 1 << 26  # pixels of an image, or samples of a sound
MAGNITUDE = 1e100  # anything larger counts as infinite, so that sums of squares never overflow


def check_count(value: object, what: str, most: int, least: int = 1) -> int:
    """Return `value` as an int if it is a whole number within the limits."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def check_bytes(count: float, what: str, advice: str) -> None:
    """Refuse to build something that would take more memory than the stated limit."""
    if count > ARRAY_BYTES:
        raise InputError(
            f"{what} would take {count / 2**30:.1f} GiB, over the limit of "
            f"{ARRAY_BYTES >> 30} GiB; {advice}"
        )
