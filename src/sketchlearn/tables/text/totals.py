"""The foot of a text table: footnotes, and the row of totals that spreadsheets put there."""

import itertools
import re
from collections.abc import Iterator

from sketchlearn.tables.batch import Batch
from sketchlearn.tables.text.chunks import Row, first_lines, split_rows

FOOT_LINES = 50  # at the end of the text, in which footnotes and totals are sought
SUMMARY_ROWS = 8  # enough for a total and each kind of statistic below it
_TOTAL = re.compile(
    r"(?i)\s*(grand |sub)?(totals?|sum|summe|gesamt(summe)?|totale|totaal"
    r"|suma|somme|итого|合计|合計)\W*"
)
_SUBTOTAL = re.compile(r"(?i)(.+) (?:(?:sub-?)?total|ergebnis)|sub-?total")
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|\s*(average|avg|mean|median|count|(min|max)(imum)?)\W*")
_NOTE = re.compile(r"(?i)\s*((sources?|notes?)\s*:|\*+ ?\w|\(\d+ rows?\b)")


def is_total_label(cell: str) -> bool:
    return _TOTAL.fullmatch(cell) is not None


def first_subtotal(batch: Batch) -> int | None:
    """The first row that is called Subtotal, or "North Total" among rows that are called North."""
    for column in filter(None, (*batch.categories, batch.groups)):
        if any(word in "".join(column.levels).lower() for word in ("total", "ergebnis")):
            stems = {"", *column.levels}
            found = (_SUBTOTAL.fullmatch(level) for level in column.levels)
            rows = column.mapped([bool(own and (own[1] or "") in stems) for own in found], False)
            if rows.any():
                return int(rows.argmax())
    return None


def _last_rows(chunk: str, delimiter: str) -> Iterator[Row]:
    """The closing lines that hold something, the last first, up to a cell of several lines."""
    lines = chunk.rsplit("\n", FOOT_LINES + 1)[::-1][:FOOT_LINES]
    for above, line in zip(itertools.count(chunk.count("\n"), -1), lines):
        if line.count('"') % 2:
            return
        for row in split_rows(line, delimiter, above):
            if "".join(row.cells).strip(" \t\x1a") and not (row.is_comment and row.filled == 1):
                yield row


def footnote_line(chunk: str, delimiter: str, width: int) -> int | None:
    """Where the footnotes start: lines such as `Source: …`, or prose below an empty line."""
    start = None
    for row, above in itertools.pairwise(_last_rows(chunk, delimiter)):
        text, apart = row.cells[0], above.line + 1 < row.line
        no_row = len(row.cells) != width or (width > 1 and row.filled == 1)
        if _NOTE.match(text) and (no_row or (apart and ":" in text)):
            start = row.line
        elif no_row and row.filled == 1 and len(text.split()) > min(len(row.cells), 2):
            start = row.line if apart else start
        else:
            break
    return start


def summary_rows(chunk: str, delimiter: str) -> list[Row]:
    """The closing rows that may sum up the rest: called Total or the like, or with no label."""
    closing, again = itertools.tee(itertools.islice(_last_rows(chunk, delimiter), SUMMARY_ROWS))
    foot = list(itertools.takewhile(lambda row: any(map(_SUMMARY.fullmatch, row.cells)), closing))
    if not foot:
        last = next(again, None)
        return [last] if last and not last.cells[0].strip() and len(list(again)) >= 2 else []
    labels = {cell for row in foot for cell in row.cells if is_total_label(cell)}
    above = split_rows(first_lines(chunk, foot[-1].line - 1), delimiter)
    is_level = any(labels.intersection(row.cells) for row in above)  # as in a long table
    return foot[::-1] if labels and not is_level else []
