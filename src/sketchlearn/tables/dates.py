"""Dates held as seconds, turned back into NumPy's types and into text."""

import numpy as np

from sketchlearn.base.arrays import Array

DAY = 86_400  # seconds


def as_datetimes(seconds: Array, form: str) -> Array:
    """As datetime64[us], or [D] for the form "date", or timedelta64[us] for "time". NaN is NaT."""
    seconds = np.asarray(seconds, np.float64)
    present = np.isfinite(seconds)
    known = np.where(present, seconds, 0)
    whole = np.floor(known)
    ticks = whole.astype(np.int64) * 1_000_000 + np.rint((known - whole) * 1e6).astype(np.int64)
    ticks = np.where(present, ticks, np.iinfo(np.int64).min)  # which is how NaT is stored
    if form == "time":
        return ticks.view("timedelta64[us]")
    moments = ticks.view("datetime64[us]")
    return moments.astype("datetime64[D]") if form == "date" else moments


def date_text(seconds: float, form: str) -> str:
    """In ISO 8601, with a fraction of a second only if there is one. NaN is the empty string."""
    if not np.isfinite(seconds):
        return ""
    text = str(as_datetimes(np.array([seconds]), "date" if form == "date" else "datetime")[0])
    if form == "date":
        return text
    text = text.rstrip("0").rstrip(".")
    if form == "time":
        return text.partition("T")[2]
    return text + "Z" if form == "utc" else text
