"""Settle which columns of a table are kept."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables import arrow_types, identifiers
from sketchlearn.tables.judging import is_numeric_identifier, judged, may_have_lost_na, needs_sample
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
)
from sketchlearn.tables.text.date_parsing import Spelled, two_ways_problem
from sketchlearn.tables.text.formula_escaping import unguarded_name
from sketchlearn.tables.text.numbers import (
    CellError,
)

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
        options=options,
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
    sampled = [name for name in spelled.values() if needs_sample(name, header) or name in hinted]
    sampler = Sampler(pieces, sampled, len(header.kinds))
    columns, kept_identifiers = [], []
    for name, own in spelled.items():
        try:
            column = judged(
                own, header, sampler, own in named, own in categories, choice.numbers_only
            )
        except CellError as error:
            raise InputError(f"{where}, column {own}: {error.problem}") from None
        if isinstance(column, str):
            left_out[own] = column
        elif own not in named and choice.numbers_only and column.kind != "number":
            left_out[own] = NOT_A_NUMBER
        elif own in named or own not in hinted or not is_numeric_identifier(column, sampler):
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
    if selection.options.keep_na:
        columns = [replace(own, keeps_na=own.kind == "category") for own in columns]
    elif codes := [
        own.name for own in columns if may_have_lost_na(own, sampler.cells.get(own.name))
    ]:
        note = f"NA is missing in {listing(codes)}; if it is a code there, pass --keep-na"
        pieces[0].notes = [*pieces[0].notes, note]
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
    if year := options.first_year:
        schema = Schema(
            tuple(replace(c, first_year=year) if c.kind == "date" else c for c in schema)
        )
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
