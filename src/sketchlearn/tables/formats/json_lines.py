"""JSON Lines, which Arrow parses a chunk at a time. A key that a row lacks is a missing cell."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.json

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.formats.streams import ScannedPiece
from sketchlearn.tables.locations.urls import File, open_in_order, size_of
from sketchlearn.tables.names import matching
from sketchlearn.tables.pieces import Header, ReadOptions, Selection
from sketchlearn.tables.schema import EMPTY
from sketchlearn.tables.text.chunks import read_lines


class JsonPiece(ScannedPiece):
    def __init__(self, path: File, options: ReadOptions) -> None:
        self.path, self.options, self.na = path, options, options.na
        self.name, self.extent = str(path), size_of(path)
        self._lacking: set[str] | None = None  # the schema's columns that no row has had so far

    def header(self) -> Header | None:
        """A key may first appear in the last row, so this reads the whole file."""
        kinds: dict[str, str] = {}
        forms: dict[str, str] = {}
        for block, _ in self.blocks():
            own = self._piece(block).header()
            for name, kind in own.kinds.items():
                if kinds.get(name, EMPTY) == EMPTY or own.forms.get(name) == "float":
                    kinds[name] = kind
                    forms |= {name: own.forms[name]} if name in own.forms else {}
        # A record or a list that is null throughout one chunk is not a column of its own.
        stems = {name[:end] for name in kinds for end, mark in enumerate(name) if mark in ".["}
        kinds = {name: kind for name, kind in kinds.items() if kind != EMPTY or name not in stems}
        return Header(kinds, forms=forms) if kinds else None

    def blocks(self) -> Iterator[tuple[pa.Table, float | None]]:
        line, texts = 1 + (self.options.skip or 0), pa.schema([])
        with open_in_order(self.path) as file:
            for chunk in read_lines(file, self.options, self.name, strict=True):
                block = self._parse(chunk, line, texts)
                # Arrow takes some text for timestamps, and so loses their form and their zone.
                if dates := _dates_as_text(block.schema):
                    texts = pa.unify_schemas([texts, pa.schema(dates)])
                    block = self._parse(chunk, line, texts).select(block.column_names)
                if len(block):
                    yield block, file.tell() / self.extent if self.extent else None
                line += chunk.count("\n")

    def batches(self, selection: Selection) -> Iterator[Batch]:
        yield from super().batches(selection)
        if self._lacking == set(selection.schema.names):
            raise InputError(f"{self.name} has none of {listing(selection.schema.names, 20)}")
        self.absent = [name for name in selection.schema.names if name in (self._lacking or ())]

    def completed(self, block: pa.Table, selection: Selection) -> pa.Table:
        """With an empty column for each selected key that none of these rows has."""
        wanted = [*selection.schema.names, selection.weights, selection.by, *selection.carry]
        names = list(dict.fromkeys(filter(None, wanted)))
        kinds = self._piece(block).header().kinds
        has = matching(names, kinds)
        for name in set(names) - set(has):
            stem = name.rpartition("[")[0]
            if stem and (kinds.get(stem, EMPTY) != EMPTY or f"{stem}[0]" in kinds):
                raise InputError(f"{self.name}, key {stem}: its lists are not all of one length")
        lacking = set(selection.schema.names) - set(has)
        self._lacking = lacking if self._lacking is None else self._lacking & lacking
        for name in names:
            if name not in has:
                block = block.append_column(name, pa.nulls(len(block)))
        nulls = (field.name for field in block.schema if pa.types.is_null(field.type))
        return block.drop_columns([name for name in nulls if name not in {*names, *has.values()}])

    def _parse(self, chunk: str, line: int, texts: pa.Schema) -> pa.Table:
        data = chunk.encode(errors="replace")
        try:
            return pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=texts),
            )
        except pa.ArrowException as error:
            problem, _, row = str(error).removeprefix("JSON parse error: ").partition(" in row ")
            if row.isdigit():  # counted from 0, and without the empty lines
                filled = [k for k, text in enumerate(chunk.split("\n")) if text.strip()]
                line += filled[min(int(row), len(filled) - 1)]
            raise InputError(
                f"{self.name}, {'line' if row else 'from line'} {line}: {problem.rstrip('.')}; "
                "each line must be one JSON object, and each key must keep one type"
            ) from None


def _dates_as_text(fields: Iterable[pa.Field]) -> list[pa.Field]:
    """The fields that are timestamps or records with some, as text."""
    found = []
    for field in fields:
        if pa.types.is_timestamp(field.type):
            found.append(field.with_type(pa.string()))
        elif pa.types.is_struct(field.type) and (inner := _dates_as_text(field.type)):
            found.append(field.with_type(pa.struct(inner)))
    return found
