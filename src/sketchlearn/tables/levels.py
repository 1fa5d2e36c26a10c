"""The levels of a category and the names of groups, as text, from a column of any type."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.tables.arrow_types import is_text, stored_numbers, valid_text
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.missing import AMONG_LEVELS
from sketchlearn.tables.schema import LEVEL_FORMS
from sketchlearn.tables.text.formula_escaping import unguarded
from sketchlearn.tables.text.numbers import CellError

GARBLED = "\ufffd"  # what a byte that is not UTF-8 is read as
NOT_UTF8 = "this is not UTF-8 text; state the file's encoding, as in --encoding cp1252"

_WRITTEN_IN_FULL = 1e9  # Arrow writes a larger float with an exponent, as in 1.2345678901e+10
_MOMENT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8})"


def read_levels(column: str, cells: pa.Array, form: str, typed: bool) -> Coded:
    """A category. Unless its form is text, 1, 1.0 and "1" are one level.

    In a `typed` source only a null or empty cell is missing, and text is kept as it is.
    """
    from_text = is_text(cells.type) or pa.types.is_dictionary(cells.type)
    coded = _encoded(column, cells, "be levels")
    names = _names(coded, typed, AMONG_LEVELS)
    return _merged(coded, names if from_text and form == "text" else _canonical(names))


def read_groups(column: str, cells: pa.Array, strict: bool = True, typed: bool = True) -> Coded:
    """Group names, without padding, and the same whether a file holds 1, 1.0 or "1".

    A private sketch is not `strict`. Its public list says whether a name such as NA is a group.
    """
    coded, missing = _encoded(column, cells, "name groups"), AMONG_LEVELS if strict else ("",)
    groups = _merged(coded, _canonical(pc.utf8_trim_whitespace(_names(coded, typed, missing))))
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
        return pa.DictionaryArray.from_arrays(
            cells.indices, valid_text(cells.dictionary), safe=False
        )
    if cells.null_count == len(cells) and not pa.types.is_floating(cells.type):
        cells = pa.nulls(len(cells), pa.string())
    try:
        if pa.types.is_floating(cells.type):
            cells = cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        elif is_text(cells.type) or "binary" in str(cells.type).partition("<")[0]:
            return _encoded(column, cells.cast(pa.large_binary()).dictionary_encode(), purpose)
        elif not pa.types.is_integer(cells.type):
            cells = cells.cast(pa.string())
        return cells.dictionary_encode()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CellError(column, 0, f"values of type {cells.type} cannot {purpose}") from None


def _names(coded: pa.DictionaryArray, typed: bool, missing: tuple[str, ...]) -> pa.Array:
    """The distinct values as text, with "" for those that a text file spells as missing."""
    names = _spelled(coded.dictionary)
    if typed:
        return names
    names = unguarded(pc.utf8_trim_whitespace(names))
    return pc.if_else(pc.is_in(names, pa.array(missing)), "", names)


def _spelled(values: pa.Array) -> pa.Array:
    """Distinct values as text. A whole number has the same digits in a column of any type."""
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


def _merged(coded: pa.DictionaryArray, names: pa.Array) -> Coded:
    """Give each entry of the dictionary its name. Equal names are one level, and "" is missing."""
    levels = pc.if_else(pc.equal(names, ""), None, names).dictionary_encode()
    codes = coded.indices
    if len(levels.dictionary) < len(names):  # as a rule, each entry is a level of its own
        codes = levels.indices.take(codes)
    codes = codes.cast(pa.int32())
    codes = pc.fill_null(codes, -1) if codes.null_count else codes
    return Coded(np.array(stored_numbers(codes), np.int32), levels.dictionary.to_pylist())
