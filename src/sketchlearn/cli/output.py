"""How commands print: results to standard output, and everything else to standard error."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import click

from sketchlearn.base.display import aligned

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(plain(message), err=True)


def show(as_json: bool, result: dict[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        # JSON has no infinity, which is what a perfect recovery's PSNR is.
        click.echo(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None)))
    else:
        click.echo("\n".join(map(plain, lines)))


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], most: int = 40, *, words: bool = False
) -> list[str]:
    """Aligned lines: names to the left, and numbers to the right. `words` end each row."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    hidden, cells = len(cells) - 1 - most, cells[: most + 1]
    return aligned(cells, words) + (
        [f"… and {hidden:,} more; --json gives them all"] if hidden > 0 else []
    )
