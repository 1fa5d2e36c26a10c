"""Options that several commands share, so that they are spelled and explained once."""

import csv
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.display import by_reason, first_notes
from sketchlearn.base.errors import InputError
from sketchlearn.cli.output import say

if TYPE_CHECKING:
    from sketchlearn.sketching.sketch import Sketch
    from sketchlearn.tables.table import Table

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def names(_context: Any, _option: Any, value: str | None) -> list[str] | None:
    """A comma-separated list, in which a name with a comma can be quoted."""
    if value is None:
        return None
    return [
        name.strip() for name in next(csv.reader([value.replace("\n", " ")]), []) if name.strip()
    ]


def output(meaning: str, required: bool = True) -> Decorator:
    return click.option("-o", "--output", required=required, metavar="FILE", help=meaning)


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)
data = click.argument("data", nargs=-1, required=True)
sketch_file = click.argument("path", metavar="SKETCH")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Seed for random choices.")
group = click.option("--group", metavar="VALUE", help="Use one group of a sketch made with --by.")
threshold = click.option(
    "--threshold",
    type=float,
    default=0.03,
    metavar="T",
    help="The Hellinger distance, from 0 to 1, at which a change matters. Default: 0.03.",
)
force = click.option("--force", is_flag=True, help="Write the result despite a poor verdict.")
disjoint = click.option(
    "--disjoint",
    is_flag=True,
    help="No row or person is in two private sketches: ε need not add.",
)
columns = click.option("--columns", callback=names, metavar="A,B", help="Use only these columns.")
where = click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="Take only rows with COLUMN=VALUE, or !=, <, <=, > or >=. An empty value is a missing "
    "cell. It may be repeated.",
)
exclude = click.option(
    "--exclude", callback=names, default="", metavar="A,B", help="Leave these columns out."
)
categories = click.option(
    "--categories",
    callback=names,
    default="",
    metavar="A,B",
    help="Count these as categories, such as codes saved as numbers.",
)
size = click.option(
    "--size", type=int, metavar="M", help="Features to keep. Default: by the width."
)
cells = click.option(
    "--cells",
    type=int,
    metavar="N",
    help="Cells to keep for clusters and mixtures. Default: up to 1024 for wide tables, else 0.",
)
weights = click.option("--weights", metavar="COLUMN", help="Weigh each row by this column.")
by = click.option("--by", metavar="COLUMN", help="Keep one part for each value of this column.")
threads = click.option("--threads", type=int, metavar="N", help="Default: one for each core.")
text_layout = together(
    click.option("--encoding", metavar="NAME", help="Of text files, if it is not UTF-8."),
    click.option("--delimiter", metavar="CHAR", help="Of text files, if it is ambiguous."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="Decimal mark, if it is ambiguous."
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether text files name their columns."
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Of dates such as 01/02/2026, if it is ambiguous.",
    ),
    click.option(
        "--first-year", type=int, metavar="YEAR", help="Two-digit years lie in the 100 from this."
    ),
    click.option("--na", multiple=True, metavar="TEXT", help="A missing cell. Repeatable."),
    click.option(
        "--keep-na", is_flag=True, default=None, help="NA is a level, as Namibia's code is."
    ),
    click.option(
        "--skip", type=click.IntRange(0), metavar="N", help="Lines above the table in text files."
    ),
    click.option(
        "--skip-footer", type=click.IntRange(0), metavar="N", help="Lines below the table."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook that has several."),
)


def keep_pandas_out() -> None:
    """Save the third of a second that Arrow takes to import pandas, which a file does not need.

    Arrow looks for it once, when it first converts a Python value.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([0])
    finally:
        sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def open_sketch(path: str, group: str | None = None) -> "Sketch":
    from sketchlearn.base.archive import starts_as_zip
    from sketchlearn.execution.loading import load_sketch

    if not starts_as_zip(path):
        raise InputError(
            f"{path} is not a sketch file; `sketchlearn sketch` makes one from a table"
        )
    sketch = load_sketch(path)
    return sketch if group is None else sketch.group(group)


def check_table_output(output: str, inputs: Any, as_json: bool) -> None:
    from sketchlearn.base.files import check_output

    if output != "-":
        check_output(output, inputs)
    elif as_json:
        raise InputError("with -o -, the rows go to standard output, so --json cannot")


def tell_left_out(table: "Table") -> None:
    for text in by_reason(table.left_out):
        say(f"left out {text}")


def tell_notes(table: "Table") -> None:
    for note in first_notes(table.notes):
        say(f"note: {note}")
