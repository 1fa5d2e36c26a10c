"""What a `fit` learns from: a sketch file, or a table that is sketched first."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.errors import InputError, listing
from sketchlearn.cli import options

if TYPE_CHECKING:
    from sketchlearn.sketching.planning.anchors import CellChoice
    from sketchlearn.sketching.sketch import Sketch
    from sketchlearn.tables.table import Table

arguments = options.together(
    click.argument("paths", nargs=-1, required=True, metavar="SKETCH | DATA..."),
    click.option("--save-sketch", metavar="FILE", help="With DATA, where to keep its sketch."),
    options.categories,
    options.size,
    options.cells,
    options.weights,
    options.by,
    options.threads,
    options.text_layout,
)


@dataclass(frozen=True)
class FitInput:
    """`reading` holds the options of `sketchlearn sketch`, which only a table can take."""

    paths: Sequence[str]
    reading: dict[str, Any]

    @property
    def is_table(self) -> bool:
        sketches = [path for path in self.paths if _is_ours(Path(path))]
        if sketches and len(self.paths) > 1:
            raise InputError(f"{sketches[0]} cannot be fitted with other inputs; merge them first")
        return not sketches

    def load(self, output: str | None) -> "Sketch":
        from sketchlearn.base.files import check_output

        given = [name for name, value in self.reading.items() if value not in (None, [], ())]
        if given := [name for name in given if name != "threads"]:  # the fit uses those too
            flags = listing([f"--{name.replace('_', '-')}" for name in given])
            raise InputError(f"{self.paths[0]} is already a sketch, so {flags} cannot apply")
        if output:
            check_output(output, self.paths)
        return options.open_sketch(self.paths[0])

    def sketch(
        self,
        output: str | None,
        columns: list[str] | None,
        exclude: list[str],
        seed: int,
        cells: "CellChoice | None" = None,
    ) -> "Sketch":
        """The sketch is saved before the fit, so that a poor verdict does not cost the pass.

        A model that may be fitted to `cells` says what it needs of them.
        """
        from sketchlearn.base.files import check_output
        from sketchlearn.execution.request import Request
        from sketchlearn.sketching.planning.anchors import CellChoice

        options.keep_pandas_out()
        reading = dict(self.reading)
        saved = reading.pop("save_sketch")
        if saved and output and Path(saved).resolve() == Path(output).resolve():
            raise InputError("the sketch and the model need a file each")

        def check_outputs(table: "Table") -> None:
            for path in filter(None, (saved, output)):
                check_output(path, table.inputs)

        if not cells and not saved:  # nothing would use them
            reading["cells"] = 0
        cells = cells or CellChoice()
        if saved:  # other models may be fitted to it
            cells = replace(cells, standardize=None)
        sketch = Request.of(
            self.paths,
            columns=columns,
            exclude=exclude,
            random_state=seed,
            sample_weight=reading.pop("weights"),
            n_jobs=reading.pop("threads"),
            skip_identifiers=True,
            cell_choice=cells,
            on_open=check_outputs,
            **reading,
        ).sketch()
        if saved:
            sketch.save(saved)
        return sketch


def _is_ours(path: Path) -> bool:
    """A sketch may have any name, and is a zip file. So is an Excel workbook."""
    from sketchlearn.base.archive import starts_as_zip
    from sketchlearn.tables.locations.suffixes import WORKBOOKS

    suffix = path.suffix.lower()
    return suffix == ".sketch" or (
        suffix not in WORKBOOKS and os.path.isfile(path) and starts_as_zip(path)
    )
