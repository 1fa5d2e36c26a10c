"""How commands print: results to standard output, and everything else to standard error."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import click

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(plain(message), err=True)


def show(as_json: bool, result: dict[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        click.echo(json.dumps(result, allow_nan=False))
    else:
        click.echo("\n".join(map(plain, lines)))


def number(value: float, spread: float = 0.0) -> str:
    """Four significant digits, or as many more as it takes to show differences of `spread`."""
    size = max(abs(value), spread)
    step = min(spread or size, size)
    if size == 0 or not 1e-4 <= step <= size < 1e15:
        digits = 4 if step == 0 else min(4 + len(str(int(size / step))) - 1, 16)
        return f"{value:.{digits}g}"
    decimals = max(0, 2 - int(f"{step:e}".partition("e")[2]) + (not spread))
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], most: int = 40) -> list[str]:
    """Aligned lines: names to the left, numbers to the right."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    hidden, cells = len(cells) - 1 - most, cells[: most + 1]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
    return lines + ([f"… and {hidden:,} more; --json gives them all"] if hidden > 0 else [])
