"""Dates held as seconds, turned back into NumPy's types and into text, and taken apart."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.tables.schema import Column

DAY = 86_400  # seconds
PARTS = ("year", "month", "day", "weekday", "hour", "minute", "date")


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


def zone_offsets(seconds: Array, column: Column) -> Array | float:
    """How far the clocks of the column's time zone are ahead of UTC at each moment."""
    if column.zone is None:
        return 0.0
    import pyarrow as pa
    import pyarrow.compute as pc

    whole = np.nan_to_num(seconds).astype(np.int64)
    local = pc.local_timestamp(pa.array(whole, pa.timestamp("s", column.zone)))
    return np.from_dlpack(local.view(pa.int64())) - whole


def zone_of(seconds: Array, offsets: Array) -> str | None:
    """A time zone whose clocks had these offsets from UTC at these moments, if there is one."""
    if (offsets == offsets[0]).all():
        hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}" if offsets[0] else None
    step = 1 + len(seconds) // 200
    cases = list(zip(seconds[::step].tolist(), offsets[::step].tolist(), strict=True))

    def fits(zone: ZoneInfo) -> bool:
        return all(
            datetime.fromtimestamp(at, zone).utcoffset() == timedelta(0, by) for at, by in cases
        )

    return next((name for name in sorted(available_timezones()) if fits(ZoneInfo(name))), None)


def from_local(local: Array, column: Column) -> Array:
    """The moments at which the clocks of the column's time zone show these times."""
    return local - zone_offsets(local - zone_offsets(local, column), column)


def date_part(seconds: Array, part: str, column: Column) -> Array:
    """One of `PARTS`, or the "time" in seconds since midnight, by the column's own clocks."""
    local = seconds + zone_offsets(seconds, column)
    days = np.floor(local / DAY)
    match part:
        case "time":
            return local - DAY * days
        case "hour":
            return np.floor(local / 3600) - 24 * days
        case "minute":
            return np.floor(local / 60) - 60 * np.floor(local / 3600)
        case "weekday":  # from Monday, and 1970 began on a Thursday
            return days + 3 - 7 * np.floor((days + 3) / 7)
        case "date":
            return days
    whole = np.nan_to_num(days).astype(np.int64)
    first, last = whole.min(initial=0), whole.max(initial=0)
    is_short = last - first < len(whole)  # the calendar is slow, so then each day is asked once
    dates = (np.arange(first, last + 1) if is_short else whole).view("datetime64[D]")
    months = dates.astype("datetime64[M]")
    years, month = np.divmod(months.view(np.int64), 12)
    parts = {"year": years + 1970, "month": month + 1, "day": (dates - months).view(np.int64) + 1}
    return np.where(np.isnan(days), np.nan, parts[part][whole - first if is_short else ...])
