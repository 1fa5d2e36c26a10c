"""Every way to spell a missing cell, in one place.

What counts as missing depends on what else the cell could be. Among numbers or dates a dash can
only be a gap, but among levels it may be one of them.
"""

# What pandas.read_csv takes for missing, except "None", which is more often a level.
AMONG_LEVELS = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "n/a", "nan", "null"),
)

_WORDS = ("na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", "\\n")
_SIGNS = ("", "?", ".", "..", "-", "--", "–", "—")
_SPREADSHEET = ("#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!")
AMONG_NUMBERS = frozenset(_WORDS + _SIGNS + _SPREADSHEET)  # in lower case
AMONG_NUMBERS_AS_WRITTEN = sorted(
    {case(word) for word in AMONG_NUMBERS for case in (str, str.upper, str.title)}
)

ALSO_AMONG_DATES = r"^(nat|-?infinity|0000-00-00( 00:00:00)?)$"  # from pandas and databases
AMONG_OBJECTS = ("None", "nan", "NaN", "sNaN", "<NA>", "NaT", "--")  # as `str` spells Python's


def missing_levels(keep_na: bool) -> tuple[str, ...]:
    """NA is the one of them that is also a common code, as of Namibia and North America."""
    return tuple(text for text in AMONG_LEVELS if not (keep_na and text == "NA"))


def is_missing(cell: str) -> bool:
    """Among numbers or dates, where a cell with no letter or digit, such as ***, is missing too."""
    return cell.strip().lower() in AMONG_NUMBERS or not any(map(str.isalnum, cell))
