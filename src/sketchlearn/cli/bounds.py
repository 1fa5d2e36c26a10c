"""`sketchlearn bounds`: a bounds file to fill in."""

from pathlib import Path
from typing import Any

import click

from sketchlearn.base.errors import InputError, counted
from sketchlearn.cli import options
from sketchlearn.cli.output import show

_BLANK = [None, None]
_BY_FORM: dict[str, dict[str, Any]] = {
    "float": {"range": _BLANK},
    "integer": {"range": _BLANK, "integer": True},
    "boolean": {"levels": [False, True]},
    "date": {"range": ["YYYY-MM-DD"] * 2},
    "datetime": {"range": ["YYYY-MM-DD 00:00"] * 2},
    "utc": {"range": ["YYYY-MM-DD 00:00Z"] * 2},
}


@click.command()
@options.data
@options.output("Where to write the template, as JSON.")
@options.text_layout
@options.as_json
def bounds(data: tuple[str, ...], output: str, as_json: bool, **layout: Any) -> None:
    """Write a template of a bounds file, from the names and types of a table's columns.

    No value of the table goes into it. Fill it in from public knowledge, and remove the columns
    that you do not want. A text file has no types, so give each column a range or its levels.
    """
    from sketchlearn.base.files import check_output, write_json
    from sketchlearn.tables.table import ReadOptions, typed_columns

    if Path(output).exists():
        raise InputError(f"{output} exists, and may be filled in; remove it or choose another name")
    check_output(output)
    forms = typed_columns(data, ReadOptions(**layout))
    by_form = _BY_FORM | {"text": {"levels": []}, "unknown": {"range": _BLANK, "levels": []}}
    template = {name: by_form[form] for name, form in forms.items() if form in by_form}
    write_json(output, template, ensure_ascii=False)
    line = (
        f"{output}: {counted(len(template), 'column')}. Fill in each from public knowledge, never "
        "from the rows, and remove identifiers and free text."
    )
    show(as_json, {"output": output, "columns": list(template)}, [line])
