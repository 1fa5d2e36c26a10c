"""Judge what kind of value one column holds, from its type and a sample of its cells."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base import limits
from sketchlearn.tables import arrow_types, identifiers
from sketchlearn.tables.dates import zone_of
from sketchlearn.tables.levels import GARBLED, NOT_UTF8, read_levels
from sketchlearn.tables.pieces import NUMBER, OUTER_KEY, PARTITION_KEY, Header
from sketchlearn.tables.sampling import Sampler
from sketchlearn.tables.schema import DURATION, EMPTY, Column, form_of_levels
from sketchlearn.tables.text.date_parsing import Spelled
from sketchlearn.tables.text.numbers import (
    CellError,
    CellwiseNotation,
    Notation,
    matches,
    plain_numbers,
)
from sketchlearn.tables.text.totals import is_total_label

STRAY_SHARE = 0.01  # of a date column's cells; with more that are not dates, it is text
FEWEST_DATES = 4  # beside a stray cell
EXACT_INTEGERS = 2**53  # up to which float64 holds every whole number
_DURATION = r"^-?([0-9]+ days?,? )?\+?[0-9]+:[0-5][0-9]:[0-9.]+$"


def needs_sample(name: str, header: Header) -> bool:
    """Whether its type leaves something open. Long integers may be codes, and float32 decimals."""
    stored = (header.types.get(name, (None, None))[1] or "").rstrip("?")
    return name not in header.forms or stored in ("int64", "uint64", "float")


def judged(
    name: str, header: Header, sampler: Sampler, named: bool, as_category: bool, numbers_only: bool
) -> Column | str:
    """A column's kind and form, or the reason to leave it out. A `named` column is always kept."""
    form, cells = header.forms.get(name), sampler.cells.get(name)
    if cells is None:
        assert form is not None
        return _typed(name, form, pa.nulls(0), as_category, True)
    if arrow_types.is_numeric(cells.type) or arrow_types.is_date(cells.type) or form:
        # It may be typed only in a later file.
        form = form or arrow_types.form_of(cells.type)
        return _typed(name, form, cells, as_category, named and numbers_only)
    if not arrow_types.is_text(cells.type) and cells.null_count < len(cells):
        if named:
            raise CellError(name, 0, f"it holds {cells.type}, not numbers, categories or dates")
        return str(cells.type)
    is_key, typed = header.kinds[name] in (PARTITION_KEY, OUTER_KEY), sampler.typed[name]
    values = cells.filter(pa.array(~arrow_types.without_value(cells)))
    if len(values) and not as_category:
        if not is_key and (form := _form_of_numbers(name, values)):
            if form != "integer" or (named and numbers_only) or not _are_codes(name, values, named):
                return Column(name, "number", form, tidy=True)
        elif column := _as_dates(name, values):
            return column
        elif not named and matches(values, _DURATION).all():
            return DURATION
    marks_missing = typed or any(piece.quotes_text for piece in sampler.pieces[:1])
    column = Column(name, "category", "text", tidy=True, keeps_na=marks_missing)
    sample = read_levels(column, cells, typed)
    levels = list(sample.levels)
    if not len(values) and not as_category and (not levels or name in sampler.unseen):
        return Column(name) if named or name in sampler.unseen else EMPTY
    if not typed and GARBLED in "".join(levels):
        if named:
            raise CellError(name, 0, NOT_UTF8)
        return "not UTF-8; see --encoding"
    reason = None if named or is_key else identifiers.why_not_a_category(name, sample)
    return reason or replace(column, form=form_of_levels(levels), keeps_na="NA" in levels)


def _typed(name: str, form: str, cells: pa.Array, as_category: bool, as_number: bool) -> Column:
    is_number = form in ("float", "integer", "boolean")
    if pa.types.is_integer(cells.type) and not as_number:
        as_category |= _are_long_codes(cells.drop_null())
    if as_category:
        return Column(name, "category", form if is_number else "text", tidy=True)
    # Only few values can be decimals that somebody typed, and only few are quick to read so.
    is_varied = pa.types.is_float32(cells.type) and len(pc.unique(cells)) > limits.EXACT_VALUES
    return Column(name, "number" if is_number else "date", form, tidy=is_number and not is_varied)


def _are_long_codes(values: pa.Array) -> bool:
    """Whether whole numbers repeat, and have more digits than a float holds."""
    is_long = len(values) and np.abs(arrow_types.floats(values)).max() >= EXACT_INTEGERS
    return bool(is_long and len(pc.unique(values)) <= min(len(values) / 2, limits.LEVELS))


def _are_codes(name: str, digits: pa.Array, named: bool) -> bool:
    """Whether digits would lose something as numbers, as the postcode 00501 would."""
    if not matches(digits, r"^\s*[0-9]+\s*$").all():
        return False
    digits = pc.utf8_trim_whitespace(digits)
    if not matches(digits, "^0[0-9]").any():
        return _are_long_codes(digits)
    # Amounts that are padded with zeros seldom repeat. They are numbers to whoever names them.
    levels = read_levels(Column(name, "category", "text"), digits, typed=True)
    return not (named and identifiers.why_not_a_category(name, levels))


def may_have_lost_na(column: Column, cells: pa.Array | None) -> bool:
    """Whether NA was taken for missing among other codes of two capitals."""
    if (
        column.kind != "category"
        or column.keeps_na
        or not cells
        or not arrow_types.is_text(cells.type)
    ):
        return False
    cells = pc.unique(cells).drop_null()
    return bool(matches(cells, "^NA$").any() and matches(cells, "^([A-Z]{2})?$").all())


def _form_of_numbers(name: str, values: pa.Array) -> str | None:
    """The form of text that holds numbers, and None for other text."""
    if plain_numbers(values) is not None:  # these need no slow scan
        return "integer" if matches(values, "^[+-]?[0-9]+$").all() else "float"
    if Notation().kind(name, values) != NUMBER:
        return None
    if matches(values, r"^\s*[+-]?[0-9]+\s*$").all():
        return "integer"
    return "boolean" if matches(values, r"(?i)^\s*(true|false)\s*$").all() else "float"


def _as_dates(name: str, values: pa.Array) -> Column | None:
    """The column, if its values are dates but for a stray few, which reading will then name."""
    if is_total_label(values[-1].as_py()):
        values = values[:-1]
    if not len(values) or matches(values, "[0-9]").mean() < 0.5:
        return None
    spelled = Spelled.of(values)
    seconds = spelled.seconds(None)
    readable = np.isfinite(seconds)
    stray = ~readable & ~spelled.missing
    if stray.any():
        # Such cells as 25:10 or 2012-13 show that the rest are durations or seasons.
        other_meaning = stray & (spelled.has("hour") != spelled.has("year"))
        other_meaning &= spelled.has("hour") == (spelled.form == "time")
        if (
            (other_meaning & ~spelled.has("day") & ~spelled.has("first")).any()
            or stray.sum() > max(1, STRAY_SHARE * len(values))
            or readable.sum() < FEWEST_DATES
        ):
            return None
    if not readable.any() or spelled.are_seasons:
        return None
    zoned = readable & spelled.has("zone_sign") & ~spelled.two_ways
    zone = zone_of(seconds[zoned], spelled.offsets[zoned]) if zoned.any() else None
    return Column(name, "date", spelled.form, zone=zone)


def is_numeric_identifier(column: Column, sampler: Sampler) -> bool:
    if column.kind != "number":
        return False
    cells = sampler.cells[column.name]
    if arrow_types.is_text(cells.type):
        values = CellwiseNotation().read(column.name, cells)
    elif pa.types.is_integer(cells.type) and cells.null_count < len(cells):
        # Floats cannot tell 19-digit keys apart, but their distances from the least they can.
        values = arrow_types.floats(pc.subtract(cells, pc.min(cells)))
    else:
        values = arrow_types.floats(cells)
    return identifiers.is_numeric_identifier(column.name, values)
