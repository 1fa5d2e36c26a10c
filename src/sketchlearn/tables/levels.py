"""The levels of a category and the names of groups, as text, from a column of any type."""

import contextlib
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base import limits
from sketchlearn.tables.arrow_types import is_text, stored_numbers, valid_text
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.missing import missing_levels
from sketchlearn.tables.schema import LEVEL_FORMS, Column
from sketchlearn.tables.text.formula_escaping import unguarded
from sketchlearn.tables.text.numbers import CellError

Names = dict[object, str]  # the level that each stored value stands for

GARBLED = "\ufffd"  # what a byte that is not UTF-8 is read as
NOT_UTF8 = "this is not UTF-8 text; state the file's encoding, as in --encoding cp1252"

_WRITTEN_IN_FULL = 1e9  # Arrow writes a larger float with an exponent, as in 1.2345678901e+10
_MOMENT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8})"


def read_levels(column: Column, cells: pa.Array, typed: bool, known: Names | None = None) -> Coded:
    """A category. Unless its form is text, 1, 1.0 and "1" are one level.

    In a `typed` source only a null or empty cell is missing. `known` is the caller's memory of this
    column's values, so that each is looked at once.
    """
    is_spelled = is_text(cells.type) or pa.types.is_dictionary(cells.type)

    def named(values: pa.Array) -> pa.Array:
        names = _names(values, typed, missing_levels(column.keeps_na))
        names = _tidied(names) if column.tidy else names
        return names if is_spelled and column.form == "text" else _canonical(names)

    return _coded(_encoded(column.name, cells, "be levels"), named, {} if known is None else known)


def read_groups(
    column: str, cells: pa.Array, strict: bool = True, typed: bool = True, keep_na: bool = False
) -> Coded:
    """Group names, without padding, and the same whether a file holds 1, 1.0 or "1".

    A private sketch is not `strict`. Its public list says whether a name such as NA is a group.
    """

    def named(values: pa.Array) -> pa.Array:
        names = _names(values, typed, missing_levels(keep_na) if strict else ("",))
        return _canonical(_tidied(names))

    groups = _coded(_encoded(column, cells, "name groups"), named, {})
    if strict and (garbled := groups.mapped([GARBLED in n for n in groups.levels], False)).any():
        raise CellError(column, garbled.argmax(), NOT_UTF8)
    return groups


def levels_array(column: Coded, form: str) -> pa.Array:
    """A category in its own type, or as text if it has a level that the type cannot hold."""
    levels = pa.array(column.levels, pa.string())
    types = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}
    if form in types:
        with contextlib.suppress(pa.ArrowInvalid):
            if form != "integer" or all(map(LEVEL_FORMS[form].fullmatch, column.levels)):
                levels = levels.cast(types[form])
    return levels.take(pa.array(column.codes, mask=column.codes < 0))


def _encoded(column: str, cells: pa.Array, purpose: str) -> pa.DictionaryArray:
    if pa.types.is_dictionary(cells.type):
        return cells
    if cells.null_count == len(cells) and not pa.types.is_floating(cells.type):
        cells = pa.nulls(len(cells), pa.string())
    try:
        if pa.types.is_floating(cells.type):
            cells = cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        elif is_text(cells.type) or "binary" in str(cells.type).partition("<")[0]:
            cells = cells.cast(pa.large_binary())
        elif not pa.types.is_integer(cells.type):
            cells = cells.cast(pa.string())
        return cells.dictionary_encode()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CellError(column, 0, f"values of type {cells.type} cannot {purpose}") from None


def _names(values: pa.Array, typed: bool, missing: tuple[str, ...]) -> pa.Array:
    """The distinct values as text, with "" for those that a text file spells as missing."""
    names = _spelled(values)
    if typed:
        return names
    names = unguarded(pc.utf8_trim_whitespace(names))
    return pc.if_else(pc.is_in(names, pa.array(missing)), "", names)


def _tidied(names: pa.Array) -> pa.Array:
    tidied = (name and unicodedata.normalize("NFC", name.strip()) for name in names.to_pylist())
    return pa.array(tidied, pa.large_string())


def _spelled(values: pa.Array) -> pa.Array:
    """Distinct values as text. A whole number has the same digits in a column of any type."""
    if pa.types.is_large_binary(values.type):
        return valid_text(values)
    names = values.cast(pa.string())
    if not pa.types.is_floating(values.type):
        return names
    numbers = values.to_numpy(zero_copy_only=False)
    whole = np.isfinite(numbers) & (np.floor(numbers) == numbers)
    whole &= (np.abs(numbers) >= _WRITTEN_IN_FULL) | (numbers == 0)  # or else -0.0 would be -0
    digits = pa.array([str(int(number)) for number in numbers[whole]], pa.string())
    return pc.replace_with_mask(names, pa.array(whole), digits) if whole.any() else names


def _canonical(names: pa.Array) -> pa.Array:
    # A timestamp ends in as many zeros as its column's unit has digits.
    fraction = r"(?:\.0+|(\.[0-9]*[1-9])0+)(Z|[+-][0-9]{4})?$"
    names = pc.replace_substring_regex(names, _MOMENT + fraction, r"\1\2\3")
    names = pc.replace_substring_regex(names, r"^(-?[0-9]+)\.0+$", r"\1")
    for word in ("True", "False"):
        names = pc.replace_substring_regex(names, f"(?i)^{word}$", word)
    return names


def _coded(coded: pa.DictionaryArray, named: Callable[[pa.Array], pa.Array], known: Names) -> Coded:
    """Give each entry of the dictionary its name. Equal names are one level, and "" is missing."""
    values = coded.dictionary
    values = values.cast(pa.large_binary()) if is_text(values.type) else values
    stored = values.to_pylist()
    names = [known[value] for value in stored if value in known]
    if len(names) < len(stored):
        names = [name or "" for name in named(values).to_pylist()]
        known.update(zip(stored, names, strict=True) if len(known) < limits.LEVELS else ())
    indices = coded.indices
    indices = pc.fill_null(indices.cast(pa.int32()), -1) if indices.null_count else indices
    codes = np.array(stored_numbers(indices), np.int32)
    if all(names) and len(set(names)) == len(names):  # as a rule, each is a level of its own
        return Coded(codes, names)
    levels = Coded.of(name or None for name in names)
    return Coded(np.append(levels.codes, np.int32(-1)).take(codes), levels.levels)
