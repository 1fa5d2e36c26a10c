"""`sketchlearn query`."""

from collections.abc import Callable
from typing import Any

import click

from sketchlearn.cli import options
from sketchlearn.cli.output import show


def _columns(name: str, words: str) -> Callable[..., Any]:
    return click.option(name, callback=options.names, metavar="A,B", help=words)


@click.command(short_help="Count, sum and average some of the rows, with error bars.")
@options.sketch_file
@options.where
@_columns("--by", "Answer for each group of these columns.")
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month", "year"]),
    help="The period by which to group a date.",
)
@_columns("--mean", "Give the means of these numbers.")
@_columns("--sum", "Give their sums.")
@_columns("--median", "Give their medians.")
@options.as_json
def query(path: str, as_json: bool, **question: Any) -> None:
    """Count the rows that meet some conditions, by group, with their means, sums or medians.

    What the sketch has counted is exact. Anything else comes with a 95% interval.
    """
    sketch = options.open_sketch(path)
    from sketchlearn.queries.answers import query

    found = query(sketch, **question)
    show(as_json, {"answers": found.answers}, found.lines(most=1000))
