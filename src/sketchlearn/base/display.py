"""Numbers and tables for people to read."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from sketchlearn.base.errors import counted, listing

MOST_NAMES = 20  # of columns, on one line
MOST_NOTES = 5  # so that a table of many files does not flood the terminal


def number(value: float, spread: float = 0.0) -> str:
    """Four significant digits, or as many more as it takes to show differences of `spread`."""
    size = max(abs(value), spread)
    step = min(spread or size, size)
    if size == 0 or not 1e-4 <= step <= size < 1e15:
        digits = 4 if step == 0 else min(4 + len(str(int(size / step))) - 1, 16)
        return f"{value:.{digits}g}"
    decimals = max(0, 2 - int(f"{step:e}".partition("e")[2]) + (not spread))
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def share(value: float) -> str:
    return f"{value:.1%}" if value >= 0.001 else f"{100 * value:.2g}%"


def shortened(text: str, most: int = 24) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def aligned(cells: Sequence[Sequence[str]], words: bool = False) -> list[str]:
    """Lines with names to the left, and numbers to the right. `words` end each row."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if words:
        widths[-1] = 0
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        # A notebook would set what lies between dollar signs as mathematics, unless tags part them.
        texts = (escape(str(cell)).replace("$", "<span>$</span>") for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    body = "".join(line(cells, "td") for cells in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{line(header, "th")}{body}</table>'


def by_reason(left_out: Mapping[str, str], most_names: int = MOST_NAMES) -> list[str]:
    """Each reason why columns were left out, with their names, as in "(free text): a, b"."""
    names: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names.setdefault(reason, []).append(name)
    return [f"({reason}): {listing(own, most_names)}" for reason, own in names.items()]


def first_notes(notes: Sequence[str]) -> list[str]:
    """The first few, and how many more there are."""
    more = len(notes[MOST_NOTES:])
    return [*notes[:MOST_NOTES], *[f"and {more:,} more notes like these"] * bool(more)]


def omission_lines(left_out: Mapping[str, str], dropped_rows: int, most_names: int) -> list[str]:
    """A line for each reason why columns were left out, and one for any dropped rows."""
    lines = [f"Left out {text}" for text in by_reason(left_out, most_names)]
    if dropped_rows:
        lines.append(f"Dropped for a missing value: {counted(dropped_rows, 'row')}")
    return lines
