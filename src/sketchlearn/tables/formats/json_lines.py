"""JSON Lines, a chunk at a time, or an array of objects. A key that a row lacks is missing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.formats.json_records import parse_records
from sketchlearn.tables.formats.streams import ScannedPiece
from sketchlearn.tables.locations.suffixes import without_compression
from sketchlearn.tables.locations.urls import File, open_in_order, size_of
from sketchlearn.tables.names import matching
from sketchlearn.tables.parcels import Parcel, Relay, opened, placed
from sketchlearn.tables.pieces import Header, LateColumns, ReadOptions, Selection
from sketchlearn.tables.schema import EMPTY
from sketchlearn.tables.text.chunks import decoded, line_count, read_lines

GLANCED_CHUNKS = 2
LONGEST_ARRAY = 1 << 28  # characters; it is parsed whole, in about ten times as many bytes


class _Found(NamedTuple):
    """What one chunk showed."""

    rows: int
    lacking: set[str]
    unexpected: Sequence[str]


class JsonPiece(ScannedPiece):
    def __init__(self, path: File, options: ReadOptions) -> None:
        self.path, self.options, self.na = path, options, options.na
        self.name, self.extent = str(path), size_of(path)
        self._glanced: set[str] | None = None  # the keys in the header, if it came from the top

    def header(self) -> Header | None:
        """A key may first appear in the last row, so unless it may glance this reads them all."""
        kinds: dict[str, str] = {}
        forms: dict[str, str] = {}
        for block, _ in islice(self.blocks(), GLANCED_CHUNKS if self.may_glance else None):
            own = self._piece(block).header()
            for name, kind in own.kinds.items():
                if kinds.get(name, EMPTY) == EMPTY or own.forms.get(name) == "float":
                    kinds[name] = kind
                    forms |= {name: own.forms[name]} if name in own.forms else {}
        # A record or a list that is null throughout one chunk is not a column of its own.
        stems = {name[:end] for name in kinds for end, mark in enumerate(name) if mark in ".["}
        kinds = {name: kind for name, kind in kinds.items() if kind != EMPTY or name not in stems}
        self._glanced = {*kinds, *stems} if self.may_glance else None
        if self.may_glance and not kinds:
            raise LateColumns
        # JSON does not say how long an integer is, so those are judged by their values.
        forms = {name: form for name, form in forms.items() if form != "integer" or "[" in name}
        return Header(kinds, forms=forms) if kinds else None

    def blocks(self) -> Iterator[tuple[pa.Table, float | None]]:
        return ((block, done) for parse, done in self._chunks() if len(block := parse()))

    def _chunks(self) -> Iterator[tuple[Callable[[], pa.Table], float | None]]:
        """A function that parses each chunk, and the share of the file that has been read."""
        line = 1 + (self.options.skip or 0)
        if array := self._whole_array():
            yield partial(parse_records, array, self.name, 1, is_array=True), 1.0
            return
        with open_in_order(self.path) as file:
            for chunk in read_lines(file, self.options, self.name, strict=True):
                done = file.tell() / self.extent if self.extent else None
                yield partial(self._parse_lines, chunk, line), done
                line += line_count(chunk)

    def _whole_array(self) -> str | None:
        """The text of a file that is one array, and not one object to a line."""
        with open_in_order(self.path) as file, decoded(file, self.options, self.name) as text:
            if not (top := text.read(1000)).lstrip().startswith("["):
                return None
            if len(whole := top + text.read(LONGEST_ARRAY)) > LONGEST_ARRAY:
                raise InputError(
                    f"{self.name} is one array of over {LONGEST_ARRAY:,} characters; save it with "
                    "one object on each line"
                )
            return whole

    def _parse_lines(self, chunk: str, line: int) -> pa.Table:
        block = parse_records(chunk, self.name, line, is_array=False)
        is_nested = any("." in own.name or pa.types.is_list(own.type) for own in block.schema)
        if (
            line == len(block) == 1
            and is_nested
            and without_compression(self.name).endswith(".json")
        ):
            raise InputError(
                f"{self.name} is one object, with its rows or columns inside; save it as an array "
                'of objects, or with one on each line, as to_json(orient="records") does in pandas'
            )
        return block

    def batches(self, selection: Selection) -> Iterator[Batch]:
        return opened(self.parcels(selection))

    def parcels(self, selection: Selection) -> Iterator[Parcel]:
        relay, names = Relay[_Found | None](), selection.schema.names
        for number, (parse, done) in enumerate(self._chunks()):
            yield relay.parcel(partial(self._read, parse, number, done, selection))
        found = list(filter(None, relay.findings()))
        absent = [name for name in names if found and all(name in own.lacking for own in found)]
        if len(absent) == len(names):
            raise InputError(f"{self.name} has none of {listing(names, 20)}")
        self.absent = absent
        self.unexpected = list(dict.fromkeys(name for own in found for name in own.unexpected))

    def _read(
        self,
        parse: Callable[[], pa.Table],
        number: int,
        done: float | None,
        selection: Selection,
        earlier: Callable[[], list[_Found | None]],
    ) -> tuple[list[Batch], _Found | None]:
        if not len(block := parse()):
            return [], None
        kinds = self._piece(block).header(selection).kinds
        if self._glanced is not None and not self._glanced.issuperset(kinds):
            raise LateColumns
        block, lacking = self._completed(block, kinds, selection)
        piece = self._piece(block, lambda: sum(found.rows for found in earlier() if found))
        batches = placed(piece.batches(selection), number * len(block))
        typed = [replace(batch, done=done) for batch in batches]
        return typed, _Found(len(block), lacking, piece.unexpected)

    def _completed(
        self, block: pa.Table, kinds: dict[str, str], selection: Selection
    ) -> tuple[pa.Table, set[str]]:
        """With an empty column for each selected key that none of these rows has; and those."""
        wanted = [*selection.schema.names, selection.weights, selection.by, *selection.carry]
        names = list(dict.fromkeys(filter(None, wanted)))
        has = matching(names, kinds)
        for name in set(names) - set(has):
            stem = name.rpartition("[")[0]
            if stem and (kinds.get(stem, EMPTY) != EMPTY or f"{stem}[0]" in kinds):
                raise InputError(f"{self.name}, key {stem}: its lists are not all of one length")
        for name in names:
            if name not in has:
                block = block.append_column(name, pa.nulls(len(block)))
        nulls = (field.name for field in block.schema if pa.types.is_null(field.type))
        unused = [name for name in nulls if name not in {*names, *has.values()}]
        return block.drop_columns(unused), set(names) - set(has)
