"""`sketchlearn monitor`."""

from dataclasses import asdict
from pathlib import Path

import click

from sketchlearn.base.errors import need
from sketchlearn.base.files import check_output
from sketchlearn.cli import options
from sketchlearn.cli.output import show

SHOWN_FINDINGS = 3  # for each alert; --json gives them all


@click.command(short_help="Alert on the unusual periods in a series of sketches.")
@click.argument("paths", metavar="SKETCH...", nargs=-1, required=True)
@click.option(
    "--window", type=int, default=28, metavar="N", help="Periods to learn from. Default: 28."
)
@options.threshold
@options.output("An HTML file for the timeline.", required=False)
@click.option(
    "--check", is_flag=True, help="Judge the last period only, and end with 1 on an alert."
)
@options.as_json
def monitor(
    paths: tuple[str, ...],
    window: int,
    threshold: float,
    output: str | None,
    check: bool,
    as_json: bool,
) -> None:
    """Learn how much periods usually differ, and alert on the unusual ones.

    The sketches are in time order. A folder stands for its .sketch files, in order of name.
    """
    from sketchlearn.drift.monitoring import monitor

    files = [
        f for p in map(Path, paths) for f in (sorted(p.glob("*.sketch")) if p.is_dir() else [p])
    ]
    if output:
        check_output(output, files)
        pages = need("sketchlearn.report", "plot", "a timeline")
    last = 1 if check and not output else None  # a timeline shows them all
    result, lines = monitor(files, window=window, threshold=threshold, last=last), []
    if output:
        pages.write_timeline(result, output)
    for period in result.periods:
        for turn, finding in enumerate(period.findings[:SHOWN_FINDINGS]):
            lines.append(f"{'' if turn else period.name:{len(period.name)}}  {finding.text}")
        if more := len(period.findings[SHOWN_FINDINGS:]):
            lines.append(f"{'':{len(period.name)}}  … and {more} more")
    fields = {
        "alert": result.alert,
        "text": result.headline,
        "periods": list(map(asdict, result.periods)),
    }
    show(as_json, fields, [*lines, *[""] * bool(lines), result.headline])
    if check and result.alert:
        raise click.exceptions.Exit(1)
