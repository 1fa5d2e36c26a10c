"""Recognise columns whose values name single rows, and so are of no use in a summary."""

import re

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.schema import FREE_TEXT, IDENTIFIER

MOST_NAMES = 1_000  # a sample with more is no category if they are phrases, or people's
MANY_LEVELS = 100  # above this, a hint is enough
FEW_LEVELS = 12  # a small table may well list this many levels once each
LONE_CELLS = 1 / 3  # the share of cells alone in their level, which estimates the share unseen
LONE_LEVELS = 0.8  # the share of levels that occur once
SENTENCE_WORDS = 6  # a typical cell this long is prose
PHRASE_WORDS = 4  # among columns that are left out, this tells free text from names
FEWEST_NUMBERS = 20  # fewer whole numbers are often distinct by chance
DENSE_STEP = 2  # the usual gap between serial numbers, where a few have been deleted

_STRONG = {"id", "uid", "uuid", "guid", "key", "pk", "pid", "rowname", "rownames", "identifier"}
_ROW_NUMBERS = {"index", "idx", "row index", "row names", "row number", "unnamed 0"}
_WEAK = {
    "no",
    "nr",
    "num",
    "number",
    "code",
    "index",
    "idx",
    "serial",
    "row",
    "obs",
    "order",
    "seq",
}
_JOINED = re.compile(
    "(user|cust|customer|client|order|row|record|account|person|patient|subject|student|member"
    "|employee|product|item|session|transaction|case|passenger|object)(id|key)"
)
_WORDS_ENDING_IN_ID = re.compile(
    r".*(paid|valid|acid|lipid|fluid|liquid|solid|humid|oid)|[abm]id|aid"
)
_PERSONAL = re.compile("name|mail|phone|address|user|customer|patient|person|client")
_ADDRESS = re.compile(r"\S+@\S+\.\w+|https?://\S+|[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?\w{12}")


def _words(name: str) -> list[str]:
    """The words of a name such as customer_id or CustomerID, in lower case."""
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _says_identifier(name: str) -> bool:
    words = _words(name)
    return (
        words[-1] in _STRONG
        or words[0] == "id"
        or " ".join(words) in _ROW_NUMBERS
        or _JOINED.fullmatch(words[-1]) is not None
    )


def hints_at_identifier(name: str) -> bool:
    last = _words(name)[-1]
    suffix = last.endswith("id") and not _WORDS_ENDING_IN_ID.fullmatch(last)
    return _says_identifier(name) or last in _WEAK or suffix


def is_numeric_identifier(name: str, values: Array) -> bool:
    """Whether these are distinct whole numbers under a name that says what they are.

    A name that only hints, such as invoice_no or price_index, also needs numbers that count up.
    """
    values = np.sort(values[np.isfinite(values)])
    if len(values) < FEWEST_NUMBERS or not hints_at_identifier(name):
        return False
    steps = np.diff(values)
    if (values != np.floor(values)).any() or not steps.all():
        return False
    return _says_identifier(name) or bool(np.median(steps) <= DENSE_STEP)


def why_not_a_category(name: str, sample: Coded) -> str | None:
    """IDENTIFIER or FREE_TEXT if the sample's levels are too many, or too rare, to count."""
    counts = np.bincount(sample.codes[sample.codes >= 0])
    levels, cells, lone = len(sample.levels), counts.sum(), (counts == 1).sum()
    words = np.median([len(level.split()) for level in sample.levels])
    if (lone == cells or levels > MOST_NAMES) and all(map(_ADDRESS.fullmatch, sample.levels)):
        return IDENTIFIER
    unseen = lone**2 / (2 * (counts == 2).sum() + 2)  # Chao's estimate of the other levels
    is_personal = words >= PHRASE_WORDS or _PERSONAL.search("".join(_words(name)))
    if (
        (levels > MOST_NAMES and (is_personal or levels + unseen > limits.LEVELS))
        or (levels > FEW_LEVELS and lone > LONE_CELLS * cells)
        or (levels > MANY_LEVELS and (lone > LONE_LEVELS * levels or _says_identifier(name)))
        or (lone == cells and words >= SENTENCE_WORDS)
    ):
        return FREE_TEXT if words >= PHRASE_WORDS else IDENTIFIER
    return None
