"""Settle which columns of a table are kept, and as what kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables import arrow_types, identifiers
from sketchlearn.tables.levels import GARBLED, NOT_UTF8, read_levels
from sketchlearn.tables.names import (
    EXCLUDED,
    NOT_CHOSEN,
    bind,
    check_unique,
    check_width,
    expanded,
    find,
    matching,
)
from sketchlearn.tables.pieces import (
    DATE,
    INDEX,
    NUMBER,
    OUTER_KEY,
    PARTITION_KEY,
    TEXT,
    Choice,
    Header,
    Piece,
    ReadOptions,
    Selection,
)
from sketchlearn.tables.sampling import Sampler
from sketchlearn.tables.schema import (
    EMPTY,
    IDENTIFIER,
    NOT_A_NUMBER,
    Column,
    Schema,
    form_of_levels,
)
from sketchlearn.tables.text.date_parsing import Spelled, two_ways_problem
from sketchlearn.tables.text.formula_escaping import unguarded_name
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
_READABLE = (NUMBER, TEXT, DATE, EMPTY, PARTITION_KEY)


def select(
    pieces: Sequence[Piece], header: Header, choice: Choice, options: ReadOptions
) -> Selection:
    """Apply a choice to a table. `header` is that of the first of the `pieces`."""
    where = pieces[0].name
    weights, by = (
        find([name], header.kinds, where)[0] if isinstance(name, str) else None
        for name in (choice.weights, choice.by)
    )
    if choice.weights is None and (usual := choice.usual_weights):
        weights = matching([usual], list(header.kinds)).get(usual)
    excluded = find(expanded(choice.exclude, header), header.kinds, where)
    selection = Selection(
        choice.schema or Schema(()),
        weights,
        by,
        dict.fromkeys(excluded, EXCLUDED),
        automatic=choice.schema is None and choice.columns is None,
        fixed=choice.schema is not None,
        allow_absent=choice.schema is not None and choice.allow_absent,
        carry=tuple(find(expanded(choice.carry, header), header.kinds, where)),
    )
    if choice.schema is None:
        selection = _chosen(pieces, header, choice, selection)
    binding = bind(selection, header, where)
    pieces[0].absent, used = binding.absent, set(binding.names)
    left_out = {
        name: selection.left_out.get(name, INDEX if kind == INDEX else NOT_CHOSEN)
        for name, kind in header.kinds.items()
        if name not in used and kind != OUTER_KEY
    }
    schema = _with_date_orders(selection.schema, binding.stored, pieces, header, options)
    return replace(selection, schema=schema, left_out=left_out)


def _chosen(
    pieces: Sequence[Piece], header: Header, choice: Choice, selection: Selection
) -> Selection:
    """The selection with a schema made from the table's own types and cells."""
    where, left_out = pieces[0].name, dict(selection.left_out)
    categories = set(find(expanded(choice.categories, header), header.kinds, where))
    if choice.columns is None:
        taken = {*left_out, selection.weights, selection.by}
        spelled = {
            _as_meant(name, header, pieces[0]): name for name in header.kinds if name not in taken
        }
    else:
        wanted = expanded(choice.columns, header)
        check_unique(wanted, "the list of columns")
        if not header.named and not set(wanted) <= set(header.kinds):  # names for the numbers
            return replace(selection, schema=Schema.of_numbers(wanted))
        spelled = dict(zip(wanted, find(wanted, header.kinds, where), strict=True))
    named = categories if choice.columns is None else set(spelled.values())
    for name, own in list(spelled.items()):
        if own not in named and header.kinds[own] not in _READABLE:
            left_out[own] = header.kinds[spelled.pop(name)]
    # Only a column whose name hints at it can be a numeric identifier, and x0, x1, … never do.
    hinted = set(filter(identifiers.hints_at_identifier, spelled.values() if header.named else ()))
    sampled = [name for name in spelled.values() if name not in header.forms or name in hinted]
    sampler = Sampler(pieces, sampled, len(header.kinds))
    columns, kept_identifiers = [], []
    for name, own in spelled.items():
        try:
            column = _judged(own, header, sampler, own in named, own in categories)
        except CellError as error:
            raise InputError(f"{where}, column {own}: {error.problem}") from None
        if isinstance(column, str):
            left_out[own] = column
        elif own not in named and choice.numbers_only and column.kind != "number":
            left_out[own] = NOT_A_NUMBER
        elif own in named or own not in hinted or not _is_numeric_identifier(column, sampler):
            columns.append(column if name == own else replace(column, name=name))
        elif choice.skip_identifiers:
            left_out[own] = IDENTIFIER
        else:
            columns.append(column)
            kept_identifiers.append(name)
    if not columns:
        reasons = listing(f"{name} ({why})" for name, why in left_out.items())
        what = "numeric column" if choice.numbers_only else "column"
        raise InputError(f"{where} has no {what} to use" + (reasons and f"; it has {reasons}"))
    check_width(len(columns), where)
    schema = Schema(tuple(_with_type(own, header.types.get(spelled[own.name])) for own in columns))
    return replace(selection, schema=schema, left_out=left_out, identifiers=tuple(kept_identifiers))


def _with_type(column: Column, stored: tuple[str | None, str | None] | None) -> Column:
    is_levels = column.kind == "category"
    if stored is None or (stored[1] == "dictionary" and not is_levels):
        return column
    return replace(column, zone=None if is_levels else stored[0], stored=stored[1])


def _as_meant(name: str, header: Header, piece: Piece) -> str:
    """A text file's name for a column, without the apostrophe that guards it in a spreadsheet."""
    meant = name if piece.typed else unguarded_name(name)
    return name if meant in header.kinds else meant


def _judged(
    name: str, header: Header, sampler: Sampler, named: bool, as_category: bool
) -> Column | str:
    """A column's kind and form, or the reason to leave it out. A `named` column is always kept."""
    form = header.forms.get(name)
    if form is None and name in sampler.cells:  # it may be typed in a later file
        kind = sampler.cells[name].type
        form = (
            arrow_types.form_of(kind)
            if arrow_types.is_numeric(kind) or arrow_types.is_date(kind)
            else None
        )
    if form is not None:
        is_number = form in ("float", "integer", "boolean")
        if as_category:
            return Column(name, "category", form if is_number else "text")
        return Column(name, "number" if is_number else "date", form)
    cells, typed = sampler.cells[name], sampler.typed[name]
    if not arrow_types.is_text(cells.type) and cells.null_count < len(cells):
        if named:
            raise CellError(name, 0, f"it holds {cells.type}, not numbers, categories or dates")
        return str(cells.type)
    is_key = header.kinds[name] in (PARTITION_KEY, OUTER_KEY)
    values = cells.filter(pa.array(~arrow_types.without_value(cells)))
    if len(values) and not as_category:
        if not is_key and (form := _form_of_numbers(name, values)):
            return Column(name, "number", form)
        if column := _as_dates(name, values):
            return column
    sample = read_levels(name, cells, "text", typed)
    levels = list(sample.levels)
    if not len(values) and not as_category and (not levels or name in sampler.unseen):
        return Column(name) if named or name in sampler.unseen else EMPTY
    if not typed and GARBLED in "".join(levels):
        if named:
            raise CellError(name, 0, NOT_UTF8)
        return "not UTF-8; see --encoding"
    reason = None if named or is_key else identifiers.why_not_a_category(name, sample)
    return reason or Column(name, "category", form_of_levels(levels))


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
    readable = np.isfinite(spelled.seconds(None))
    stray = ~readable & ~spelled.missing
    if stray.any():
        # Such cells as 25:10 or 2012-13 show that the rest are durations or seasons.
        other_meaning = stray & (spelled.has("hour") != spelled.has("year"))
        if (
            (other_meaning & ~spelled.has("day") & ~spelled.has("first")).any()
            or stray.sum() > max(1, STRAY_SHARE * len(values))
            or readable.sum() < FEWEST_DATES
        ):
            return None
    if not readable.any() or spelled.are_seasons:
        return None
    return Column(name, "date", spelled.form)


def _is_numeric_identifier(column: Column, sampler: Sampler) -> bool:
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


def _with_date_orders(
    schema: Schema,
    own_names: dict[str, str],
    pieces: Sequence[Piece],
    header: Header,
    options: ReadOptions,
) -> Schema:
    """Settle whether 01/02/2026 has its day first, reading as far down the column as it takes."""
    if not schema.dates:
        return schema
    if options.date_order:
        day_first = options.date_order == "dmy"
        return Schema(
            tuple(replace(c, day_first=day_first) if c.kind == "date" else c for c in schema)
        )
    orders: dict[str, bool] = {}
    doubts: dict[str, str] = {}

    def settles(name: str, cells: pa.Array, piece: Piece) -> bool:
        if not arrow_types.is_text(cells.type):
            return cells.null_count < len(cells)
        spelled = Spelled.of(pc.unique(cells))
        if (order := spelled.day_first) is not None:
            orders[name] = order
        elif name not in doubts and spelled.two_ways.any():
            cell = spelled.cells[spelled.two_ways.argmax()].as_py()
            doubts[name] = f"{piece.name}, column {name}: {two_ways_problem(cell)}"
        needs_none = (spelled.has("year") | spelled.has("hour")) & ~spelled.has("first")
        return name in orders or (name not in doubts and bool(needs_none.any()))

    unsettled = [
        own_names[name]
        for name in schema.dates
        if name in own_names
        and schema[name].day_first is None
        and own_names[name] not in header.forms
    ]
    Sampler(pieces, [], len(header.kinds)).look_ahead(unsettled, settles)
    for name, message in doubts.items():
        if name not in orders:
            raise InputError(message)
    return Schema(
        tuple(
            replace(column, day_first=orders.get(own_names.get(column.name, ""), column.day_first))
            for column in schema
        )
    )
