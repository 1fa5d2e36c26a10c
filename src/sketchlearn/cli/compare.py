"""`sketchlearn compare`."""

from dataclasses import asdict

import click

from sketchlearn.cli import options
from sketchlearn.cli.output import show, table


@click.command(short_help="Say what changed between two sketches.")
@click.argument("first")
@click.argument("second")
@options.group
@options.threshold
@options.seed
@options.as_json
def compare(
    first: str, second: str, group: str | None, threshold: float, seed: int, as_json: bool
) -> None:
    """Say what changed from FIRST to SECOND, beyond sampling noise and enough to matter."""
    before, after = (options.open_sketch(path, group) for path in (first, second))
    from sketchlearn.drift.comparison import compare

    result = compare(before, after, threshold=threshold, random_state=seed)
    rows = [[f"{finding.size:.2f}", finding.text] for finding in result.findings]
    lines = ["", *table(["size", "finding"], rows, words=True)] if rows else []
    show(as_json, asdict(result), [result.headline, *lines])
