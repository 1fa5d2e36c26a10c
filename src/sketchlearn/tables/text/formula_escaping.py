"""The apostrophe that keeps text from running as a formula in a spreadsheet, and its removal.

Text that already looks guarded gets one more, so that removing one always gives the text back.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"('*(?:\s*[=+@＝＋－＠-]|[\t\r\n]))"
_GUARDED = re.compile(f"^'{_FORMULA}")


def guarded(cells: pa.Array) -> pa.Array:
    """A spreadsheet shows a cell that starts with an apostrophe as text. Numbers need none."""
    is_number = pc.match_substring_regex(cells, r"^[+-]?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?$")
    return pc.if_else(is_number, cells, pc.replace_substring_regex(cells, f"^{_FORMULA}", r"'\1"))


def unguarded(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _GUARDED.pattern, r"\1")


def unguarded_name(name: str) -> str:
    return _GUARDED.sub(r"\1", name) if name.startswith("'") else name
