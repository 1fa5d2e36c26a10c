"""`sketchlearn sample`."""

from collections.abc import Iterator
from typing import Any, Literal

import click

from sketchlearn.cli import options
from sketchlearn.cli.fit import check_verdict
from sketchlearn.cli.predict import finish_rows


@click.command()
@options.sketch_file
@click.option("-n", "count", type=click.IntRange(1), required=True, help="How many rows.")
@options.output("A CSV, TSV, Parquet or .npy file, or - for standard output.")
@click.option(
    "--model",
    type=click.Choice(["density", "network"]),
    default="density",
    help="What draws the rows. A network draws only the numbers.",
)
@options.where
@options.group
@options.seed
@options.force
@options.as_json
def sample(
    path: str,
    count: int,
    output: str,
    model: Literal["density", "network"],
    where: tuple[str, ...],
    group: str | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Write synthetic rows that resemble the sketched ones."""
    options.check_table_output(output, [path], as_json)
    sketch = options.open_sketch(path, group)
    import numpy as np

    from sketchlearn.base.progress import progress_bar
    from sketchlearn.synthesis.synthesiser import Synthesiser
    from sketchlearn.tables.writer import record_batch, write_table

    rng = np.random.default_rng(seed)
    source = Synthesiser.of(sketch, rng, where=where, model=model)
    check_verdict(source.verdict, force, "no sample was written")

    def batches() -> Iterator[Any]:
        written = 0
        for batch in source.batches(count, rng):
            yield record_batch(source.output_schema, batch)
            advance((written := written + len(batch)) / count, "")

    with progress_bar("Sampling") as advance:
        write_table(output, batches())
    finish_rows(output, as_json, {"rows": count, **source.verdict.fields()})
